"""A folder that `morphoscale-prepare` makes from official archives."""

from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

from morphoscale.datasets.folder import Folder
from morphoscale.datasets.staging import create_whole
from morphoscale.errors import InputError, MissingDataError

_SPLITS = ("train", "test")


def listed(name: str, split: str) -> list[str]:
    """The stems of a data set's files in that split."""
    return (files(__package__) / "names" / f"{name}-{split}.txt").read_text().split()


class PublicFolder(Folder):
    """`<directory>/<name>/{train,test}/{images,masks}`. The `settings` are those of `Folder`."""

    name: ClassVar[str]

    def __init__(self, directory: str | Path, seed: int, holdout: bool, **settings: Any) -> None:
        super().__init__(Path(directory) / self.name, directory, seed, holdout, **settings)

    def write(self, folder: Path) -> None:
        """Fill `folder` from the official archives, after downloading them."""
        raise NotImplementedError

    @property
    def downloads(self) -> Path:
        return self.directory / "downloads"

    @property
    def split_of(self) -> dict[str, str]:
        """For each image to prepare, by its stem."""
        return {stem: split for split in _SPLITS for stem in listed(self.name, split)}

    def lacks(self) -> str | None:
        """A part of the folder that is missing, if any is."""
        parts = (f"{split}/{kind}" for split in _SPLITS for kind in ("images", "masks"))
        return next((part for part in parts if not _holds_files(self.root / part)), None)

    def prepare(self) -> None:
        if not self.lacks():
            return
        if self._is_in_the_way():
            raise InputError(self._advice())
        if self.root.is_dir():
            self.root.rmdir()
        create_whole(self.root, self.write)

    def check(self) -> None:
        if self.lacks():
            raise MissingDataError(self._advice())

    def _is_in_the_way(self) -> bool:
        """Anything but an empty folder may be the user's own."""
        return self.root.is_symlink() or self.root.is_file() or _holds_files(self.root)

    def _advice(self) -> str:
        command = f"morphoscale-prepare data={self.name}"
        if self._is_in_the_way():
            return f"{self.root} lacks {self.lacks()}; move it away and run {command}"
        return f"{self.name} is not in {self.root}; get it with {command}"


def _holds_files(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())
