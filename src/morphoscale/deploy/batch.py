"""Predicting files into a folder."""

import json
from collections import Counter
from dataclasses import asdict
from functools import cache
from pathlib import Path

from morphoscale.datasets.writing import is_signed
from morphoscale.deploy.destination import Destination
from morphoscale.deploy.journal import Journal, writing_into
from morphoscale.deploy.model import TrainedModel, check_white
from morphoscale.deploy.pipeline import Input, Outcome, Pipeline, warn
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest
from morphoscale.layout import IMAGE_SUFFIXES, count_files, is_nifti, list_folder, split_suffix
from morphoscale.layout.channels import further_channels
from morphoscale.tasks.task import Wanted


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
    inputs = [
        Input(name, folder / name, [folder / file for file in channels.get(name, [])], stems[name])
        for name in names
    ]
    with writing_into(output) as journal:
        destination = Destination(output, journal, model.task, _identity(model, white, stack))
        Pipeline(model, destination, wanted, white, stack, outcome).run(inputs)
        destination.write_counts(warn)
        destination.draw_table(warn)
    return outcome


def _channel_files(model: TrainedModel, folder: Path, names: list[str]) -> dict[str, list[str]]:
    """By nnU-Net's names, for NIfTI files and for a model that was trained on such."""
    if model.description.channels == 1:
        return {}
    if not (model.description.reading or {}).get("has_channel_files"):
        names = list(filter(is_nifti, names))
    beside = (path.name for path in folder.iterdir())  # a single input has its channels there
    return further_channels(names, {*names, *beside})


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
