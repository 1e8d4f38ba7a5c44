"""Reading the archive of the repository by256/emps."""

from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from morphoscale.datasets.downloads import fetch, reading
from morphoscale.datasets.public.pairs import Pair, decode, with_progress

URL = "https://github.com/by256/emps/archive/refs/heads/main.zip"

_JPEG_QUALITY = 92  # that of the copy which our figures come from


def pairs(downloads: Path, split_of: dict[str, str]) -> Iterator[Pair]:
    """Grey images, with masks that number the particles."""
    # GitHub packs the archive on demand, so it has no lasting checksum. The name is a browser's.
    path = fetch(URL, downloads / "emps", name="emps-main.zip")
    with reading(path), ZipFile(path) as archive:
        members = {"/".join(member.split("/")[-2:]): member for member in archive.namelist()}

        def read(file: str) -> bytes:
            if file not in members:
                raise ValueError(f"it lacks {file}")
            return archive.read(members[file])

        for name, split in with_progress(split_of):
            image = decode(read(f"images/{name}.png"), "L")
            mask = decode(read(f"segmaps/{name}.png")).astype(np.uint16)
            yield Pair(split, name, image, mask, _JPEG_QUALITY)
