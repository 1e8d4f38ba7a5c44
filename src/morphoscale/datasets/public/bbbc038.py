"""Reading the 2018 Data Science Bowl's archive: an image, and a mask file for each nucleus."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from morphoscale.datasets.downloads import fetch, reading
from morphoscale.datasets.public.pairs import Pair, decode, with_progress

URL = "https://data.broadinstitute.org/bbbc/BBBC038/stage1_train.zip"
SHA256 = "dcb6edc2690f137406638b2309581a71522c4dff19157d118453b448dcddcb68"

# Our names are the first 12 of an id's 64 digits.
_MEMBER = re.compile(r"([0-9a-f]{12})[0-9a-f]{52}/(images|masks)/\w+\.png$")


def pairs(downloads: Path, split_of: dict[str, str]) -> Iterator[Pair]:
    """8-bit grey images, with masks that number the nuclei in the order of their files."""
    with reading(fetch(URL, downloads / "bbbc038", SHA256)) as path, ZipFile(path) as archive:
        members = defaultdict(list)
        for member in sorted(archive.namelist()):
            if found := _MEMBER.search(member):
                members[found.groups()].append(member)
        for name, split in with_progress(split_of):
            images, nuclei = members[name, "images"], members[name, "masks"]
            if not (images and nuclei):
                raise ValueError(f"it lacks the image or the masks of {name}")
            image = decode(archive.read(images[0]), "L")
            mask = np.zeros(image.shape, np.uint16)
            for number, member in enumerate(nuclei, 1):
                mask[decode(archive.read(member), "L") > 0] = number
            yield Pair(split, name, image, mask)
