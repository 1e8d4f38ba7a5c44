"""Pairing images with their masks.

A folder's name can say `images` or `masks`, a split, or both, at any depth. What is left of two
paths without those folders must be the same.
"""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from morphoscale.errors import InputError
from morphoscale.layout.channels import in_nnunet_folders
from morphoscale.layout.listing import Listing, count_files
from morphoscale.layout.words import Item, Kind, has_tag, meaning, pairing_key, without_tag

_ANNOTATIONS = {
    ".json": "JSON other than COCO's (LabelMe or the like)",
    ".geojson": "GeoJSON",
    ".xml": "XML (Pascal VOC, CVAT or the like)",
    ".roi": "ImageJ ROI",
    ".npy": "NumPy (such as Cellpose's _seg.npy)",
    ".txt": "text (YOLO or the like)",
    ".csv": "CSV",
}


_CELLPOSE_EXTRAS = ("_flows", "_cp_output")


class _Place(NamedTuple):
    kind: Kind | None
    kind_folder: str
    split: str
    rest: str


@cache
def _place(folder: str, masks: str | None) -> _Place:
    kind, kind_folder, split, rest = None, "", None, ""
    for part in filter(None, folder.split("/")):
        said = meaning(part)
        own_kind = "masks" if part == masks else said.kind
        tells_kind, tells_split = own_kind and not kind, said.split and not split
        if tells_kind:
            kind, kind_folder = own_kind, part
        if tells_split:
            split = said.split
        if not (tells_kind or tells_split):
            rest += f"{part}/"
    return _Place(kind, kind_folder, split or "all", rest)


Files = dict[str, dict[str, str]]
"""Names by split and pairing key."""


def find_pairs(listing: Listing, masks: str | None) -> dict[str, list[Item]] | None:
    """By split, or None if nothing here is named as a mask. `masks` names their folder."""
    later = {name for names in in_nnunet_folders(listing.images).values() for name in names}
    names = (name for name in listing.images if name not in later)
    places = {name: _place(name.rpartition("/")[0], masks) for name in names}
    kinds = {place.kind for place in places.values()}
    if masks and not any(place.kind_folder == masks for place in places.values()):
        raise InputError(f"data.masks={masks}: {listing.root} has no folder of images by that name")
    if masks and "images" not in kinds:
        places = _others_as_images(places, masks)
    elif not {"images", "masks"} <= kinds:
        places = _by_file_name(places)
    if not places:
        return None
    root = listing.root
    images = _by_key(root, _one_folder(places, "images", "images", root))
    found = _by_key(root, _one_folder(places, "masks", masks or "masks", root))
    if "test" not in found and "imagesTs" in {place.kind_folder for place in places.values()}:
        del images["test"]  # the Decathlon and nnU-Net keep the test labels to themselves
    return {
        split: _match(root, images.get(split, {}), found.get(split, {})) for split in images | found
    }


def _others_as_images(places: dict[str, _Place], masks: str) -> dict[str, _Place]:
    def as_image(place: _Place) -> _Place:
        folder, _, rest = place.rest.partition("/")
        return _Place("images", folder, place.split, rest)

    return {name: place if place.kind else as_image(place) for name, place in places.items()}


def masks_beside_images(names: list[str]) -> set[str]:
    """Those such as `a_mask.png` with an `a.tif` or `a_img.tif` in the same folder."""
    keys = {name: pairing_key(name) for name in names}
    tagged = {name for name, key in keys.items() if has_tag(key, "masks")}
    if not tagged:
        return set()
    others = [key for name, key in keys.items() if name not in tagged]
    images = {*others, *(without_tag(key, "images") for key in others)}
    return {name for name in tagged if without_tag(keys[name], "masks") in images}


def _by_file_name(places: dict[str, _Place]) -> dict[str, _Place]:
    masks = masks_beside_images(list(places))
    folders = {name.rpartition("/")[0] for name in masks}
    return {
        name: place._replace(kind="masks" if name in masks else "images", kind_folder="")
        for name, place in places.items()
        if name.rpartition("/")[0] in folders and not pairing_key(name).endswith(_CELLPOSE_EXTRAS)
    }


def _one_folder(
    places: dict[str, _Place], kind: Kind, chosen: str, root: Path
) -> dict[str, _Place]:
    """Of several folders of one kind in a split, the chosen one; the rest is passed over."""
    folders: dict[str, set[str]] = defaultdict(set)
    for place in set(places.values()):
        if place.kind == kind:
            folders[place.split].add(place.kind_folder.lower())
    for split, names in folders.items():
        if chosen.lower() in names:
            folders[split] = {chosen.lower()}
        elif len(names) > 1:
            first, second = sorted(names)[:2]
            remedy = f"add data.masks={first}" if kind == "masks" else "name the right one images"
            raise InputError(f"the {kind} of {root} could be {first}/ or {second}/; {remedy}")
    return {
        name: place
        for name, place in places.items()
        if place.kind == kind and place.kind_folder.lower() in folders[place.split]
    }


def _by_key(root: Path, places: dict[str, _Place]) -> Files:
    files: Files = defaultdict(dict)
    for name, place in places.items():
        key = pairing_key(place.rest + name.rpartition("/")[2])
        if (twin := files[place.split].setdefault(key, name)) != name:
            raise InputError(
                f"{root / twin} and {root / name} have the same name; rename or remove one"
            )
    return files


def _match(root: Path, images: dict[str, str], masks: dict[str, str]) -> list[Item]:
    untagged = {}
    if images.keys() != masks.keys():
        untagged = {without_tag(key, "images"): key for key in images}
    mask_of: dict[str, str] = {}
    strays = []
    for key, mask in masks.items():
        forms = [key] if key in images else [key, without_tag(key, "masks")]
        owners = [form if form in images else untagged.get(form) for form in forms]
        if (owner := next(filter(None, owners), None)) is None:
            strays.append(mask)
        elif (twin := mask_of.setdefault(owner, mask)) != mask:
            raise InputError(f"{root / twin} and {root / mask} are masks of one image; keep one")
    bare = [image for key, image in images.items() if key not in mask_of]
    if bare and strays:
        hint = "" if mask_of else ", or, if these folders are classes, add data.masks=false"
        raise InputError(
            f"{root / bare[0]} has no mask, and {root / strays[0]} has no image; give each image "
            f"one mask of the same name{hint}"
        )
    if bare:
        hint = ", or add data.masks=false for classes" if len(mask_of) < len(bare) / 2 else ""
        raise InputError(
            f"{root / bare[0]} has no mask; add one of the same name (an image's channels go in "
            f"one file), or move the image away{hint}"
        )
    if strays:
        raise InputError(f"{root / strays[0]} has no image; add it, or remove the mask")
    return [Item(images[key], mask_of[key]) for key in sorted(images)]


def missing_masks(listing: Listing) -> InputError:
    """Why a folder with neither pairs nor classes cannot be read."""
    root, others = listing.root, sorted(set(listing.names) - set(listing.images))
    for suffix, kind in _ANNOTATIONS.items():
        annotations = [name for name in others if name.lower().endswith(suffix)]
        if annotations and listing.images and (suffix != ".txt" or len(annotations) > 1):
            return InputError(
                f"{root} has no masks, and annotations in {kind} such as {annotations[0]} are not "
                "read; export them as COCO JSON, or as one PNG for each image, into masks/"
            )
    found = f" (it has {count_files(listing.names)})" if listing.names else ""
    return InputError(
        f"{root} needs images/ and masks/ with files of the same names, or a folder of images for "
        f"each of at least two classes{found}"
    )
