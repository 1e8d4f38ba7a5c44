"""Finding a folder for each class, within the splits or around them."""

from collections import defaultdict

from morphoscale.errors import InputError
from morphoscale.layout.listing import Listing
from morphoscale.layout.pairs import masks_beside_images
from morphoscale.layout.words import Item, composed, meaning


def find_classes(listing: Listing) -> dict[str, list[Item]]:
    """By split. Images that lie in no class's folder are passed over."""
    masks = masks_beside_images(listing.images)
    paths = {name: name.split("/")[:-1] for name in listing.images if name not in masks}
    paths = {name: folders for name, folders in paths.items() if folders}
    splits_first = _has_splits_first(listing, {tuple(folders[:2]) for folders in paths.values()})
    splits_second = all(folders[1:] and _split(folders[1]) for folders in paths.values())
    items: dict[str, list[Item]] = defaultdict(list)
    for name, (first, *deeper) in paths.items():
        if not splits_first:
            split = _split(deeper[0]) if splits_second else "all"
            items[str(split)].append(Item(name, composed(first)))
        elif (split := _split(first)) and deeper:
            items[split].append(Item(name, composed(deeper[0])))
    return dict(items)


def _split(folder: str) -> str | None:
    return meaning(folder).split


def _has_splits_first(listing: Listing, beginnings: set[tuple[str, ...]]) -> bool:
    """Beside `bus` and `car`, `train` is a class. It is a split if it holds folders of its own."""
    folders = {first for first, *_ in beginnings}
    splits = set(filter(_split, folders))
    with_classes = {first for first, *deeper in beginnings if deeper} & splits
    if splits != folders and not with_classes:
        return False
    if splits != folders and len(splits) == 1:
        raise InputError(
            f"{listing.root / min(splits)} could be a split, or a class beside "
            f"{min(folders - splits)}/; for a split, name the others val or test or move them "
            "away; for a class, rename it"
        )
    if with_classes and (flat := splits - with_classes):
        raise InputError(
            f"{listing.root / min(flat)} has no folder for each class; sort its images, or move "
            "it away"
        )
    return True
