"""Choosing between the readings of a folder."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from morphoscale.errors import InputError
from morphoscale.layout.classes import find_classes
from morphoscale.layout.listing import Listing, list_folder
from morphoscale.layout.pairs import find_pairs, missing_masks
from morphoscale.layout.words import Item, meaning


@dataclass(frozen=True, eq=False)
class Layout:
    listing: Listing
    has_masks: bool
    splits: dict[str, list[Item]]
    """The user's own: some of "train", "val" and "test", or "all" if there are none."""

    @cached_property
    def items(self) -> list[Item]:
        return [item for split in self.splits.values() for item in split]

    def files_of(self, item: Item) -> tuple[str, ...]:
        return item if self.has_masks else item[:1]

    @cached_property
    def files(self) -> list[str]:
        """Those that are read, in the listing's order."""
        used = {name for item in self.items for name in self.files_of(item)}
        return [name for name in self.listing.names if name in used]

    @property
    def passed_over(self) -> list[str]:
        return sorted(set(self.listing.names) - set(self.files))


def find_layout(root: Path, masks: str | bool | None = None) -> Layout:
    """`masks` is the name of the masks' folder, False if there are none, or None to tell."""
    if masks is True or masks == "":
        raise InputError("data.masks is the name of the folder that holds the masks, or false")
    return _layout(list_folder(root), masks)


def has_masks(root: Path, masks: str | bool | None = None) -> bool:
    """Whether a folder is laid out for segmentation rather than with one folder for each class."""
    return find_layout(root, masks).has_masks


@lru_cache(maxsize=2)
def _layout(listing: Listing, masks: str | bool | None) -> Layout:
    if masks is not False and (pairs := find_pairs(listing, None if masks is None else str(masks))):
        return Layout(listing, True, _without_strays(pairs))
    splits = find_classes(listing)
    classes = {item.target for items in splits.values() for item in items}
    is_half_of_a_pair = all(meaning(name).kind for name in classes) and masks is not False
    if not classes or is_half_of_a_pair:
        raise missing_masks(listing)
    return Layout(listing, False, splits)


def _without_strays(splits: dict[str, list[Item]]) -> dict[str, list[Item]]:
    """Pairs in no split are for training beside `test` or `val`, and passed over beside `train`."""
    if "all" not in splits or len(splits) == 1:
        return splits
    return {"train": splits.pop("all")} | splits
