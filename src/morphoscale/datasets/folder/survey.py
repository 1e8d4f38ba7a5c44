"""Reading every file of a folder once, so that a bad one stops a run at its start."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphoscale.datasets import decoding, images, nifti, placement
from morphoscale.datasets.folder import masks, rasterising, reading
from morphoscale.datasets.folder.masks import (
    MaskFacts,
    looks_like_a_mask,
    survey_drawing,
    survey_mask,
)
from morphoscale.datasets.folder.reading import ItemReader
from morphoscale.errors import InputError
from morphoscale.fingerprints import digest
from morphoscale.layout import Item, Layout, coco, exports, is_nifti
from morphoscale.layout.words import pairing_key, without_tag
from morphoscale.remembering import remembered


class ImageFacts(NamedTuple):
    shape: list[int]
    kind: str
    brightest: float
    is_colour: bool
    content: str
    """A hash of the pixels, which copies in other formats and types share."""
    is_mask_like: bool
    voxel_size: list[float] | None
    position: list[Any] | None
    """Of a NIfTI file."""


class Survey(NamedTuple):
    root: Path
    images: dict[str, ImageFacts]
    """By the file's name below `root`."""
    masks: dict[Item, MaskFacts]
    reader: ItemReader

    def content(self, item: Item) -> str:
        return self.images[item.image].content

    def masks_of(self, items: list[Item]) -> dict[str, MaskFacts]:
        return {f"{self.root}/{self.reader.name(item)}": self.masks[item] for item in items}


def survey_files(layout: Layout, stack: str | None = None) -> Survey:
    root, stamp_of = layout.listing.root, layout.listing.stamp_of
    reader = ItemReader(
        root, layout.drawings, layout.categories, {}, layout.further_channels, stack
    )

    def stamp(image: str) -> str:
        files = [image, *layout.further_channels.get(image, [])]
        return " ".join([*map(stamp_of.__getitem__, files), _version(), str(stack)])

    stamps = {item.image: stamp(item.image) for item in layout.items}
    facts = remembered(root, "images", stamps, lambda name: _survey_image(reader.picture(name)))
    found = {name: ImageFacts(*values) for name, values in facts.items()}
    drawn = layout.items if layout.drawings else []
    sizes = {item: tuple(found[item.image].shape[1:]) for item in drawn}
    volumes = frozenset(name for name, image in found.items() if len(image.shape) == 4)
    reader = replace(reader, sizes=sizes, volumes=volumes)
    of_masks = _survey_masks(layout, reader) if layout.has_masks else {}
    for item, mask in of_masks.items():
        _check_pair(root / item.image, found[item.image], root / item.target, mask)
    return Survey(root, found, of_masks, reader)


def vanished(layout: Layout, survey: Survey) -> tuple[int, int]:
    """How many annotations of COCO JSON show on no pixel, and of how many."""
    shapes = sum(not s.is_crowd for item in layout.items for s in layout.drawings[item].shapes)
    return max(shapes - sum(survey.masks[item].regions for item in layout.items), 0), shapes


def as_size(sides: Sequence[float]) -> str:
    return "×".join(f"{side:.6g}" for side in sides)


def _check_pair(image_file: Path, image: ImageFacts, mask_file: Path, mask: MaskFacts) -> None:
    if not nifti.lie_alike(image.position, mask.position):
        raise InputError(
            f"{mask_file} and its image {image_file} do not lie on each other, by their "
            "affines; save the mask as NIfTI with its image's affine"
        )
    if image.shape[1:] != mask.shape:
        raise InputError(
            f"{mask_file} is {as_size(mask.shape)} but its image {image_file} is "
            f"{as_size(image.shape[1:])}; save both at one size"
        )


def _survey_masks(layout: Layout, reader: ItemReader) -> dict[Item, MaskFacts]:
    items, stamp_of = {reader.name(item): item for item in layout.items}, layout.listing.stamp_of
    categories = digest(ascii(name).encode() for name in layout.categories)

    def stamp(item: Item) -> str:
        # A drawing also depends on its image's size, and on the categories of the other files.
        more = f" {stamp_of[item.image]} {categories}" if layout.drawings else ""
        return f"{stamp_of[item.target]} {_version()}{more} {item.image in reader.volumes}"

    def learn(name: str) -> MaskFacts:
        codes = reader.codes(items[name])
        if layout.drawings:
            return survey_drawing(*codes)
        path = reader.root / name
        position = nifti.position(nifti.opened(path).header) if is_nifti(name) else None
        return survey_mask(path, *codes)._replace(position=position)

    stamps = {name: stamp(item) for name, item in items.items()}
    facts = remembered(reader.root, "masks", stamps, learn)
    return {items[name]: MaskFacts(*values) for name, values in facts.items()}


def _survey_image(picture: images.Picture) -> ImageFacts:
    pixels = picture.pixels
    if "T" in picture.placement.axes:
        raise InputError(f"{picture.name} is a time series; to train, save each frame by itself")
    content = hashlib.sha256(str(pixels.shape).encode())
    for plane in pixels if pixels.ndim == 3 else chain.from_iterable(pixels):
        for top in range(0, len(plane), 512):
            content.update(np.ascontiguousarray(plane[top : top + 512], np.float32).data)
    return ImageFacts(
        list(pixels.shape),
        picture.kind,
        picture.brightest,
        picture.is_colour,
        content.hexdigest()[:12],
        looks_like_a_mask(pixels),
        picture.placement.voxel_size() if pixels.ndim == 4 else None,
        picture.position,
    )


@cache
def _version() -> str:
    """Of the code that reads the files, since what other code learned may not hold."""
    modules = (decoding, images, nifti, placement, masks, rasterising, reading, coco, exports)
    files = [__file__, *(str(module.__file__) for module in modules)]
    return digest(Path(file).read_bytes() for file in files)


def paired_classes(layout: Layout, found: Survey) -> dict[tuple[str, str], list[tuple[str, str]]]:
    """For each two class folders whose files have the same names and sizes, those files."""
    by_class: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for split, items in layout.splits.items():
        for image, name in items:
            stem = without_tag(pairing_key(image.rpartition("/")[2]), "masks")
            by_class[name][split, stem, str(found.images[image].shape[1:])] = image
    pairs = {}
    for first, second in combinations(by_class, 2) if len(by_class) <= 4 else []:
        shared = sorted(by_class[first].keys() & by_class[second].keys())
        if len(shared) > min(len(by_class[first]), len(by_class[second])) / 2:
            pairs[first, second] = [(by_class[first][key], by_class[second][key]) for key in shared]
    return pairs


def refuse_masks_as_a_class(layout: Layout, found: Survey) -> None:
    """Raise if the files fall into flat ones and others of the same sizes, as pairs would."""
    root = layout.listing.root
    for names, files in paired_classes(layout, found).items():
        shares = [np.mean([found.images[f].is_mask_like for f in side]) for side in zip(*files)]
        if abs(shares[0] - shares[1]) > 0.5:
            others, mask_folder = names if shares[1] > shares[0] else names[::-1]
            raise InputError(
                f"in {root}, {mask_folder}/ could hold the masks of {others}/, or both could be "
                f"classes; add data.masks={mask_folder}, or data.masks=false for classes"
            )
    sizes = {True: Counter[str](), False: Counter[str]()}
    for image in found.images.values():
        sizes[image.is_mask_like][str(image.shape[1:])] += 1
    if (sizes[True] & sizes[False]).total() >= 0.4 * len(found.images):
        example = next(name for name, image in found.images.items() if image.is_mask_like)
        raise InputError(
            f"half the files in {root}, such as {example}, could be masks, or all could be images "
            "of classes; put them in images/ and masks/ under the same names, or add "
            "data.masks=false for classes"
        )
