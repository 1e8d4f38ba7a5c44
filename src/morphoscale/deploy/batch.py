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

from morphoscale.datasets.images import read_image
from morphoscale.datasets.writing import is_signed
from morphoscale.deploy.destination import Destination, State
from morphoscale.deploy.journal import Journal, Origin, writing_into
from morphoscale.deploy.model import TrainedModel, check_white
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest, file_digest
from morphoscale.layout import IMAGE_SUFFIXES, count_files, list_folder
from morphoscale.runs.faults import is_out_of_memory
from morphoscale.tasks.task import Wanted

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
    model: TrainedModel, source: Path, output: Path, wanted: Wanted, white: float | None = None
) -> Outcome:
    """Predict an image, or those in a folder, and skip what an earlier call has done.

    An output is replaced only if we made it from the same input, and it is still as we wrote it.
    """
    check_white(white)
    files, outcome = model.task.files(wanted), Outcome()
    if wanted.scales:
        model.check_scales()
    folder, names = _inputs(source, outcome)
    stems = _stems(names, folder.resolve().name, is_table=not files)
    with writing_into(output) as journal:
        destination = Destination(output, journal, model.task, files, _identity(model, white))
        try:
            for name in tqdm(names, unit="image", disable=None, leave=False):
                try:
                    path = folder / name
                    origin = Origin(name, digest([os.fsencode(path.resolve())]), file_digest(path))
                    stem, state = destination.choose(origin, stems[name])
                    if state is State.TO_DO:
                        picture = read_image(path)
                        prediction = model.predict(
                            picture, white, wanted.probabilities, _warn, wanted.scales
                        )
                        destination.write(stem, origin, picture, prediction)
                    _count(outcome, state, path, None if stem == stems[name][0] else stem)
                except Exception as error:
                    if (message := _fault_of_one_file(error, folder / name)) is None:
                        raise
                    tqdm.write(f"error: {message}", sys.stderr)
                    outcome.failed += 1
        finally:
            if destination.table:
                destination.table.save()
        destination.draw_table(_warn)
    return outcome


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


def _identity(model: TrainedModel, white: float | None) -> str:
    settings = json.dumps([asdict(model.description), white, repr(model.predictor)])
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
    bare = {name: name.removesuffix(Path(name).suffix) for name in names}
    uses = Counter(stem.casefold() for stem in bare.values())
    return {
        name: [stem, name] if uses[stem.casefold()] == 1 else [name] for name, stem in bare.items()
    }
