"""Predicting files into a folder."""

import errno
import json
import os
import sys
from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from tqdm import tqdm

from morphoscale.datasets.decoding import is_stack
from morphoscale.datasets.writing import is_signed
from morphoscale.deploy.destination import Destination, State
from morphoscale.deploy.journal import Journal, Origin, writing_into
from morphoscale.deploy.model import TrainedModel, check_white
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest, file_digest
from morphoscale.layout import IMAGE_SUFFIXES, count_files, is_nifti, list_folder, split_suffix
from morphoscale.layout.channels import further_channels
from morphoscale.runs.faults import is_out_of_memory
from morphoscale.tasks.task import Output, Wanted

_FAULTS_OF_ONE_FILE = (errno.ENAMETOOLONG, errno.ENOENT, errno.EACCES, errno.EISDIR)


@dataclass
class Outcome:
    """How many inputs ended in which way."""

    predicted: int = 0
    done_before: int = 0
    corrected: int = 0
    failed: int = 0
    own_outputs: int = 0
    passed_over: list[str] = field(default_factory=list)


def predict_files(
    model: TrainedModel,
    source: Path,
    output: Path,
    wanted: Wanted,
    white: float | None = None,
    stack: str | None = None,
) -> Outcome:
    """Predict an image, or those in a folder, and skip what an earlier call has done.

    An output is replaced only if we made it from the same input, and it is still as we wrote it.
    """
    check_white(white)
    files, outcome = model.task.files(wanted), Outcome()
    if wanted.scales:
        model.check_scales()
    folder, names = _inputs(source, outcome)
    if files and folder.resolve() == output.resolve() and any(map(is_nifti, names)):
        raise InputError(
            f"a NIfTI file's labels get its name, so in {output} they would replace it; choose "
            "another output folder"
        )
    stack, channels = model.stack(stack), _channel_files(model, folder, names)
    later = {name for others in channels.values() for name in others}
    names = [name for name in names if name not in later]
    stems = _stems(names, folder.resolve().name, is_table=not files)
    with writing_into(output) as journal:
        destination = Destination(output, journal, model.task, _identity(model, white, stack))
        try:
            for name in tqdm(names, unit="image", disable=None, leave=False):
                try:
                    path = folder / name
                    further = [folder / other for other in channels.get(name, [])]
                    content = " ".join(map(file_digest, [path, *further]))
                    origin = Origin(name, digest([os.fsencode(path.resolve())]), content)
                    own_files = _in_format_of(path, stack, files)
                    stem, state = destination.choose(origin, stems[name], own_files)
                    if state is State.TO_DO:
                        picture = model.read(path, stack, further)
                        prediction = model.predict(
                            picture, white, wanted.probabilities, _warn, wanted.scales
                        )
                        destination.write(stem, origin, own_files, picture, prediction)
                    _count(outcome, state, path, None if stem == stems[name][0] else stem)
                except Exception as error:
                    if (message := _fault_of_one_file(error, folder / name)) is None:
                        raise
                    tqdm.write(f"error: {message}", sys.stderr)
                    outcome.failed += 1
        finally:
            destination.save_table()
        destination.write_counts(_warn)
        destination.draw_table(_warn)
    return outcome


def _channel_files(model: TrainedModel, folder: Path, names: list[str]) -> dict[str, list[str]]:
    """By nnU-Net's names, for NIfTI files and for a model that was trained on such."""
    if model.description.channels == 1:
        return {}
    if not (model.description.reading or {}).get("has_channel_files"):
        names = list(filter(is_nifti, names))
    beside = (path.name for path in folder.iterdir())  # a single input has its channels there
    return further_channels(names, {*names, *beside})


def _in_format_of(path: Path, stack: str | None, files: list[Output]) -> list[Output]:
    """What follows the grid of a NIfTI file is one too, and that of a stack is a TIFF."""
    if not (is_nifti(path.name) or is_stack(path, stack)):
        return files
    suffix = split_suffix(path.name)[1] if is_nifti(path.name) else ".tif"
    return [file if file.folder == "overlays" else file._replace(suffix=suffix) for file in files]


def _fault_of_one_file(error: Exception, path: Path) -> str | None:
    """What to say before going on to the next; None for a fault that would stop them all."""
    if is_out_of_memory(error):
        return f"{path} needs more memory than there is; lower tile, or cut the image into parts"
    is_own = isinstance(error, OSError) and error.errno in _FAULTS_OF_ONE_FILE
    return str(error) if is_own or isinstance(error, InputError) else None


def _count(outcome: Outcome, state: State, path: Path, other_stem: str | None) -> None:
    if state is State.TO_DO:
        outcome.predicted += 1
        if other_stem:
            _warn(f"the output for {path} is named {other_stem}, to keep an earlier image's")
    elif state is State.CORRECTED:
        outcome.corrected += 1
        _warn(f"the output for {path} was changed after it was written, so it is kept")
    else:
        outcome.done_before += 1


def _warn(message: str) -> None:
    tqdm.write(f"warning: {message}", sys.stderr)


def _identity(model: TrainedModel, white: float | None, stack: str | None) -> str:
    settings = json.dumps([asdict(model.description), white, stack, repr(model.predictor)])
    weights = (tensor.cpu().numpy().tobytes() for tensor in model.predictor.state_dict().values())
    return digest([settings.encode(), *weights])


def _inputs(source: Path, outcome: Outcome) -> tuple[Path, list[str]]:
    """A folder, and the names below it to predict. `outcome` hears of the others."""
    if not source.exists():
        raise InputError(f"input: {source} does not exist")
    if source.is_file():
        return source.parent, [source.name]
    listing, journal_of = list_folder(source), cache(Journal)

    def is_ours(name: str) -> bool:
        parts = name.split("/")
        in_journal = any(
            journal_of(source.joinpath(*parts[:depth])).history("/".join(parts[depth:]))
            for depth in range(len(parts))
        )
        return in_journal or is_signed(source / name)

    if not listing.images:
        others = f", only {count_files(listing.names)}" if listing.names else ""
        raise InputError(f"{source} holds no images ({', '.join(IMAGE_SUFFIXES)}){others}")
    # A folder of nothing but outputs was meant, as when one model's depths feed another.
    names = [name for name in listing.images if not is_ours(name)] or listing.images
    outcome.own_outputs = len(listing.images) - len(names)
    outcome.passed_over = sorted(set(listing.names) - set(listing.images))
    return source, names


def _stems(names: list[str], folder: str, is_table: bool) -> dict[str, list[str]]:
    """What to call each input's outputs, best first. Inputs that share a stem keep their suffix."""
    if is_table:
        return {name: [name, f"{folder}/{name}"] for name in names}
    bare = {name: split_suffix(name)[0] for name in names}
    uses = Counter(stem.casefold() for stem in bare.values())
    return {
        name: [stem, name] if uses[stem.casefold()] == 1 else [name] for name, stem in bare.items()
    }
