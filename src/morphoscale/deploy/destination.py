"""Choosing names in an output folder, and writing there, so that nothing is lost."""

import itertools
import os
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path

from morphoscale.datasets.images import Picture
from morphoscale.datasets.writing import is_signed
from morphoscale.deploy.frames import table_rows
from morphoscale.deploy.journal import Entry, Journal, Origin
from morphoscale.deploy.table import Table
from morphoscale.errors import InputError
from morphoscale.files import atomic, remove_partials, write_csv
from morphoscale.fingerprints import file_digest
from morphoscale.layout import split_suffix
from morphoscale.tasks import Prediction, Task
from morphoscale.tasks.task import Output

_LONGEST_STEM = 245


class State(Enum):
    """Of an output, as seen from one input."""

    TO_DO = "absent, or made by us for this input and now outdated"
    DONE = "made from this image by this model"
    CORRECTED = "made from this image, and changed since"
    TAKEN = "made from another image"
    FOREIGN = "not ours"


class Destination:
    """`model` is a hash of all that decides the outputs, but for the image."""

    def __init__(self, folder: Path, journal: Journal, task: Task, model: str) -> None:
        self.folder, self.journal, self.task, self.model = folder, journal, task, model
        columns = task.columns, task.further_columns
        self.table = Table(folder / task.table, *columns) if task.table else None
        self._tidied: set[Path] = set()
        self._tidy(folder)

    def choose(self, origin: Origin, stems: list[str], files: list[Output]) -> tuple[str, State]:
        """The first name that is free for this input, and what is left to do under it.

        The name that it had before comes first, and numbers follow the last of `stems`.
        """
        numbered = (f"{_shortened(stems[-1])}-{number}" for number in itertools.count(2))
        usable = [stem for stem in stems if _shortened(stem) == stem or stem == stems[0]]
        for stem in itertools.chain(self.journal.stems_of(origin), usable, numbered):
            states = dict(self._states(stem, origin, files))
            if State.TAKEN not in states.values():
                break
        for name, state in states.items():
            if state is State.FOREIGN:
                raise InputError(
                    f"{self.folder / name} is an input or another file of yours; "
                    "choose another output folder"
                )
        if State.CORRECTED in states.values():
            return stem, State.CORRECTED
        return stem, State.TO_DO if State.TO_DO in states.values() else State.DONE

    def write(
        self,
        stem: str,
        origin: Origin,
        files: list[Output],
        picture: Picture,
        prediction: Prediction,
    ) -> None:
        for output in files:
            name = _name(output, stem)
            self._tidy((self.folder / name).parent)
            with atomic(self.folder / name) as partial:
                output.write(partial, picture, prediction)
                self.journal.add(Entry(name, stem, origin, self.model, file_digest(partial)))
        if self.table:
            key, rows = _key(stem, origin, files), table_rows(self.task, picture, prediction)
            outdated = self._entry_in_table(key)
            self.journal.add(Entry(self._rows_name(key), stem, origin, self.model, rows))
            self.table.put(key, rows, outdated.written if outdated else [])

    def save_table(self) -> None:
        if self.table and self.table.save():
            self.journal.mark_saved()

    def write_counts(self, warn: Callable[[str], None]) -> None:
        """The rows of each image, with the images that have none."""
        if not (self.table and self.task.counts):
            return
        path, prefix = self.folder / self.task.counts, self._rows_name("")
        written = [entry.written for entry in self.journal.history(self.task.counts)]
        if os.path.lexists(path) and file_digest(path) not in written:
            warn(f"{path} is a file of yours, so the counts are not written")
            return
        outputs = {e.output for entries in self.journal.by_output.values() for e in entries}
        keys = sorted(name.removeprefix(prefix) for name in outputs if name.startswith(prefix))
        with atomic(path) as partial:
            write_csv(partial, [["file", "objects"], *([k, len(self.table.get(k))] for k in keys)])
            if (content := file_digest(partial)) not in written:
                self.journal.add(Entry(self.task.counts, "", Origin("", "", ""), "", content))

    def draw_table(self, warn: Callable[[str], None]) -> None:
        if not (self.table and self.task.plot):
            return
        path = self.folder / self.task.plot
        if os.path.lexists(path) and not is_signed(path):
            warn(f"{path} is a file of yours, so no plot is written")
            return
        with atomic(path) as partial:
            self.task.draw_table(partial, self.table.rows())

    def _states(
        self, stem: str, origin: Origin, files: list[Output]
    ) -> Iterator[tuple[str, State]]:
        for output in files:
            yield (name := _name(output, stem)), self._file_state(name, origin)
        if self.table:
            yield self.table.path.name, self._rows_state(_key(stem, origin, files), origin)

    def _file_state(self, name: str, origin: Origin) -> State:
        path, history = self.folder / name, self.journal.history(name)
        # Where case counts, a name still may not differ from another by that alone.
        path = self.folder / history[-1].output if history and not path.exists() else path
        if not os.path.lexists(path):
            return State.TO_DO
        if not history:
            return State.TAKEN if is_signed(path) else State.FOREIGN
        found = file_digest(path)
        intact = next((entry for entry in history[::-1] if entry.written == found), None)
        return self._state(origin, history, intact)

    def _rows_state(self, key: str, origin: Origin) -> State:
        assert self.table is not None
        history = self._rows_history(key)
        if self.table.get(key):
            intact = self._entry_in_table(key)
            state = self._state(origin, history, intact)
            if state is State.TO_DO and intact and not self.task.has_one_row:
                # Notes on these objects would end up beside others.
                return State.CORRECTED if self.table.has_notes(key, intact.written) else state
            return state
        if history and self._state(origin, history, history[-1]) is State.DONE:
            was_saved = self.table.path.exists() and history[-1].output not in self.journal.unsaved
            if was_saved and history[-1].written and not self.task.has_one_row:
                return State.CORRECTED  # the user has deleted them all
            self.table.put(key, history[-1].written, [])  # a kill came before the table was saved
            return State.DONE
        return State.TO_DO

    def _state(self, origin: Origin, history: list[Entry], intact: Entry | None) -> State:
        """Of an output that exists. `intact` is the entry that it still agrees with, if any."""
        if intact is None:
            is_own = bool(history) and history[-1].origin.is_same_image(origin)
            return State.CORRECTED if is_own else State.TAKEN
        if intact.origin.is_same_image(origin):
            return State.DONE if intact.model == self.model else State.TO_DO
        return State.TO_DO if intact.origin.place == origin.place else State.TAKEN

    def _entry_in_table(self, key: str) -> Entry | None:
        assert self.table is not None
        history = self._rows_history(key)
        return next((e for e in history[::-1] if self.table.holds(key, e.written)), None)

    def _rows_history(self, key: str) -> list[Entry]:
        """In a table, names that differ in case alone are different."""
        name = self._rows_name(key)
        return [e for e in self.journal.history(name) if e.output == name]

    def _rows_name(self, key: str) -> str:
        return f"{self.task.table}:{key}"

    def _tidy(self, folder: Path) -> None:
        if folder not in self._tidied:
            self._tidied.add(folder)
            remove_partials(folder)


def _key(stem: str, origin: Origin, files: list[Output]) -> str:
    """An input's name in the table. With no suffix, a spreadsheet would turn 001 into 1."""
    suffix = split_suffix(origin.name)[1]
    return stem.removesuffix(suffix) + suffix if files else stem


def _name(output: Output, stem: str) -> str:
    return Path(output.folder, stem + output.suffix).as_posix()


def _shortened(stem: str) -> str:
    folder, slash, name = stem.rpartition("/")
    return folder + slash + os.fsencode(name)[:_LONGEST_STEM].decode(errors="ignore")
