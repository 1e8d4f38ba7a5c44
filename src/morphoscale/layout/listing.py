"""The files below a folder, in one order on every system."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from morphoscale.errors import MissingDataError

NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (
    *(".png", ".tif", ".tiff", ".jpg", ".jpeg", ".jfif", ".jpe", ".bmp", ".webp", ".gif"),
    *(".jp2", ".pbm", ".pgm", ".ppm", *NIFTI_SUFFIXES),
)
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_OUR_OUTPUTS = {"runs", "reports", "evaluations", "sweeps", "superseded", "wandb"}


@dataclass(frozen=True)
class Listing:
    """Names are relative to `root`, with forward slashes. That of an empty folder ends in one."""

    root: Path
    names: tuple[str, ...]
    stamps: tuple[str, ...]
    """For each name, a text that changes when the file does."""

    @cached_property
    def images(self) -> list[str]:
        return [name for name in self.names if name.lower().endswith(IMAGE_SUFFIXES)]

    @cached_property
    def stamp_of(self) -> dict[str, str]:
        return dict(zip(self.names, self.stamps))


def split_suffix(name: str) -> tuple[str, str]:
    """`.nii.gz` is one suffix."""
    is_double = name.lower().endswith(".nii.gz")
    suffix = name[-len(".nii.gz") :] if is_double else PurePosixPath(name).suffix
    return name.removesuffix(suffix), suffix


def is_nifti(name: str) -> bool:
    return name.lower().endswith(NIFTI_SUFFIXES)


def list_folder(root: Path) -> Listing:
    """Everything but hidden files, those that operating systems add, and morphoscale's runs."""
    if not root.is_dir():
        raise MissingDataError(f"data.root: {root} is not a folder")
    found = dict(_walk(root.absolute(), "", ()))
    return Listing(root, tuple(found), tuple(found.values()))


def image_files(folder: Path) -> list[Path]:
    """The images in a folder and below it."""
    return [folder / name for name in list_folder(folder).images]


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    is_loop = (real := folder.resolve()) in above
    if is_loop or (folder / ".locks").is_dir():  # the latter marks a folder of runs
        return
    ours = _OUR_OUTPUTS if (folder / "runs/.locks").is_dir() else set()
    with os.scandir(folder) as scan:
        entries = sorted(
            (entry.name, entry)
            for entry in scan
            if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES
        )
    if prefix and not entries:
        yield prefix, ""
    for name, entry in entries:
        if not entry.is_dir():
            yield prefix + name, _stamp(entry)
        elif name not in ours:
            yield from _walk(folder / name, f"{prefix}{name}/", (*above, real))


def _stamp(entry: os.DirEntry[str]) -> str:
    status = entry.stat(follow_symlinks=entry.is_file())  # a link may lead nowhere
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def count_files(names: Iterable[str], most: int = 6) -> str:
    """Such as `14 .png in extra/, 2 .txt, 1 empty folder test/`."""
    counts: Counter[str] = Counter()
    for name in names:
        folder, _, file = name.rpartition("/")
        place = f" in {'/'.join(folder.split('/')[:2])}/" if folder else ""
        kind = split_suffix(file)[1].lower() or "without extension"
        counts[kind + place if file else f"empty folder{place.removeprefix(' in')}"] += 1
    parts = [f"{count} {kind}" for kind, count in counts.most_common(most)]
    if rest := sum(count for _, count in counts.most_common()[most:]):
        parts.append(f"{rest} others")
    return ", ".join(parts)
