"""nnU-Net's images, which have a file for each channel: `a_0000.nii.gz`, `a_0001.nii.gz`, …"""

import itertools
from collections.abc import Container, Iterable

from morphoscale.layout.listing import split_suffix

_FOLDERS = {"imagesTr", "imagesTs"}


def further_channels(names: Iterable[str], present: Container[str]) -> dict[str, list[str]]:
    """For each of `names` that is the first of several channels, the others."""
    found = {}
    for name in names:
        stem, suffix = split_suffix(name)
        if stem.endswith("_0000"):
            later = (f"{stem[:-4]}{number:04}{suffix}" for number in itertools.count(1))
            if others := list(itertools.takewhile(present.__contains__, later)):
                found[name] = others
    return found


def in_nnunet_folders(names: list[str]) -> dict[str, list[str]]:
    """Elsewhere, such names number separate images."""
    inside = [name for name in names if _FOLDERS.intersection(name.split("/")[-2:-1])]
    return further_channels(inside, set(inside))
