"""Predicting one file while the next is read and the last is written."""

import errno
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from morphoscale.datasets.decoding import is_stack
from morphoscale.datasets.images import Picture
from morphoscale.deploy.destination import Destination, State
from morphoscale.deploy.journal import Origin
from morphoscale.deploy.model import TrainedModel
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest, file_digest
from morphoscale.layout import is_nifti, split_suffix
from morphoscale.runs.faults import is_out_of_memory
from morphoscale.tasks import Prediction
from morphoscale.tasks.task import Output, Wanted

_LARGEST_IN_COMPANY = 1 << 24
"""A picture with more values, its outputs included, is written before the next is read."""
_FAULTS_OF_ONE_FILE = (errno.ENAMETOOLONG, errno.ENOENT, errno.EACCES, errno.EISDIR)


class Input(NamedTuple):
    name: str
    """Below the input folder."""
    path: Path
    further: list[Path]
    """The files of its other channels."""
    stems: list[str]
    """What to call its outputs, best first."""


@dataclass
class Outcome:
    """How many inputs ended in which way."""

    predicted: int = 0
    done_before: int = 0
    corrected: int = 0
    failed: int = 0
    own_outputs: int = 0
    passed_over: list[str] = field(default_factory=list)


class _Work(NamedTuple):
    input: Input
    origin: Origin
    files: list[Output]
    picture: Picture


@dataclass
class Pipeline:
    """One thread does all reading and writing, so the destination has a single user."""

    model: TrainedModel
    destination: Destination
    wanted: Wanted
    white: float | None
    stack: str | None
    outcome: Outcome

    def run(self, inputs: Sequence[Input]) -> None:
        """Whatever stops it, the table is saved after the last write."""
        with ThreadPoolExecutor(1) as disk:
            try:
                self._run(inputs, disk)
            finally:
                disk.submit(self.destination.save_table).result()

    def _run(self, inputs: Sequence[Input], disk: ThreadPoolExecutor) -> None:
        ahead: Future[_Work | None] | None = None
        written = disk.submit(lambda: None)
        for index, own in enumerate(tqdm(inputs, unit="image", disable=None, leave=False)):
            work, ahead = (ahead or disk.submit(self._read, own)).result(), None
            if work is None:
                continue
            is_large = self._values(work.picture) > _LARGEST_IN_COMPANY
            if not is_large and index + 1 < len(inputs):
                ahead = disk.submit(self._read, inputs[index + 1])
            prediction = self._predict(work)
            written.result()
            written = disk.submit(self._write, work, prediction)
            del work, prediction
        written.result()

    def _values(self, picture: Picture) -> int:
        maps = self.model.task.outputs if self.wanted.probabilities else 1
        return picture.pixels.size + maps * picture.pixels[0].size

    def _read(self, own: Input) -> _Work | None:
        """None if nothing is left to do."""
        with self._going_on_after(own):
            content = " ".join(map(file_digest, [own.path, *own.further]))
            origin = Origin(own.name, digest([os.fsencode(own.path.resolve())]), content)
            files = _in_format_of(own.path, self.stack, self.model.task.files(self.wanted))
            _, state = self.destination.choose(origin, own.stems, files)
            if state is State.TO_DO:
                return _Work(own, origin, files, self.model.read(own.path, self.stack, own.further))
            _count(self.outcome, state, own.path, None)
        return None

    def _predict(self, work: _Work) -> Prediction | str:
        """Or what went wrong with this file, for `_write` to tell in its turn."""
        wanted = self.wanted
        try:
            return self.model.predict(
                work.picture, self.white, wanted.probabilities, warn, wanted.scales
            )
        except Exception as error:
            if (message := _fault_of_one_file(error, work.input.path)) is None:
                raise
            return message

    def _write(self, work: _Work, prediction: Prediction | str) -> None:
        own, origin, files, picture = work
        if isinstance(prediction, str):
            self._fail(prediction)
            return
        with self._going_on_after(own):
            # Again, because the name may have been taken since the input was read.
            stem, state = self.destination.choose(origin, own.stems, files)
            if state is State.TO_DO:
                self.destination.write(stem, origin, files, picture, prediction)
            _count(self.outcome, state, own.path, None if stem == own.stems[0] else stem)

    @contextmanager
    def _going_on_after(self, own: Input) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (message := _fault_of_one_file(error, own.path)) is None:
                raise
            self._fail(message)

    def _fail(self, message: str) -> None:
        tqdm.write(f"error: {message}", sys.stderr)
        self.outcome.failed += 1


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
            warn(f"the output for {path} is named {other_stem}, to keep an earlier image's")
    elif state is State.CORRECTED:
        outcome.corrected += 1
        warn(f"the output for {path} was changed after it was written, so it is kept")
    else:
        outcome.done_before += 1


def warn(message: str) -> None:
    tqdm.write(f"warning: {message}", sys.stderr)
