"""Finding the images that a folder's COCO JSON files list, and their splits.

Labelling tools write `file_name` from the JSON, from a folder of images, or from somewhere on their
server. So an image is looked for by the end of its path.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote

from morphoscale.errors import InputError
from morphoscale.layout.coco import Drawing, read_coco, seems_coco
from morphoscale.layout.listing import Listing
from morphoscale.layout.words import Item, composed, meaning

Endings = dict[tuple[str, ...], list[str]]
"""The names of images by each ending of their paths."""


def coco_files(listing: Listing) -> list[str]:
    """Those that seem to be COCO JSON, found without parsing any."""
    return [name for name in _json_files(listing) if seems_coco(listing.root / name)]


def find_drawings(listing: Listing) -> tuple[dict[str, list[Item]], dict[Item, Drawing]]:
    """The items by split, each with its JSON as the target, and what is drawn on them."""
    root = listing.root
    drawings: dict[Item, Drawing] = {}
    listed: dict[str, Item] = {}
    endings: dict[str, Endings] = {}
    for file in _json_files(listing):
        if not (found := read_coco(root / file)):
            continue
        if (home := _home(listing, file)) not in endings:
            endings[home] = _endings(name for name in listing.images if name.startswith(home))
        for drawing in found:
            item = Item(_locate(listing, file, drawing.file_name, endings[home]), file)
            if twin := listed.get(item.image):
                raise InputError(
                    f"{root / item.image} is listed twice, as {drawings[twin].file_name} in "
                    f"{twin.target} and as {drawing.file_name} in {file}; keep one, or if these "
                    "are two images, add the missing one"
                )
            listed[item.image], drawings[item] = item, drawing
    splits = defaultdict(list)
    for item in sorted(drawings):
        splits[_split_of_file(item.target) or _split_of_folders(item.image) or "all"].append(item)
    return dict(splits), drawings


def _json_files(listing: Listing) -> list[str]:
    """Beside `instances_*.json` lie keypoints, captions and the like of the same images."""
    paths = [PurePosixPath(name) for name in listing.names if name.lower().endswith(".json")]
    sorted_by_task = {path.parent for path in paths if path.name.startswith("instances_")}
    others = ("person_keypoints_", "captions_", "stuff_", "panoptic_", "labels_", "image_info_")
    return [
        str(path)
        for path in paths
        if not (path.parent in sorted_by_task and path.name.startswith(others))
    ]


def _home(listing: Listing, file: str) -> str:
    """The nearest folder around a JSON that has images below it."""
    for folder in PurePosixPath(file).parents[:-1]:
        if any(name.startswith(f"{folder}/") for name in listing.images):
            return f"{folder}/"
    return ""


def _parts(path: str) -> tuple[str, ...]:
    # Label Studio serves local files as /data/local-files/?d=folder/a.png.
    return tuple(filter(None, re.split(r"[/\\]|\?d=", composed(path).casefold())))


def _endings(images: Iterable[str]) -> Endings:
    endings = defaultdict(list)
    for name in images:
        parts = _parts(name)
        for start in range(len(parts)):
            endings[parts[start:]].append(name)
    return endings


def _locate(listing: Listing, file: str, file_name: str, endings: Endings) -> str:
    forms = (_parts(file_name), _parts(unquote(file_name)))
    longest_first = (parts[start:] for parts in forms for start in range(len(parts)))
    if not (names := next(filter(None, map(endings.get, longest_first)), None)):
        raise InputError(
            f"{listing.root / file} lists {file_name}, which is not among the images; add it "
            "(export with images), or remove it from the JSON"
        )
    if len(names) == 1:
        return names[0]
    subset, split = f"_{PurePosixPath(file).stem.casefold()}", _split_of_file(file)

    def distance(name: str) -> tuple[bool, bool, int, bool]:
        *folders, _ = _parts(name)
        return (
            not any(subset.endswith(f"_{folder}") for folder in folders),
            _split_of_folders(name) != split,
            len(folders),
            not file_name.endswith(name.rpartition("/")[2]),
        )

    best, second = sorted(names, key=distance)[:2]
    if distance(best) == distance(second):
        raise InputError(
            f"{listing.root / file} lists {file_name}, which could be {best} or {second}; move "
            "one away, or give its folder in file_name"
        )
    return best


def _split_of_file(file: str) -> str | None:
    """By a word of its name, as in `instances_val2017.json`, or else by its folder."""
    words = re.split(r"[_\-. ]", PurePosixPath(file).stem)
    return _first_split(words) or _split_of_folders(file)


def _split_of_folders(name: str) -> str | None:
    return _first_split(name.split("/")[:-1])


def _first_split(words: list[str]) -> str | None:
    return next(filter(None, (meaning(word).split for word in words)), None)
