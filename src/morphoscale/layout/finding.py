"""Choosing between the readings of a folder."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from morphoscale.errors import InputError
from morphoscale.layout.channels import in_nnunet_folders
from morphoscale.layout.classes import find_classes
from morphoscale.layout.coco import Drawing
from morphoscale.layout.exports import coco_files, find_drawings
from morphoscale.layout.listing import Listing, list_folder
from morphoscale.layout.pairs import find_pairs, missing_masks
from morphoscale.layout.words import Item, has_tag, meaning, pairing_key

_COCO = "coco"


@dataclass(frozen=True, eq=False)
class Layout:
    listing: Listing
    has_masks: bool
    splits: dict[str, list[Item]]
    """The user's own: some of "train", "val" and "test", or "all" if there are none."""
    drawings: dict[Item, Drawing] = field(default_factory=dict)
    """If COCO JSON stands in for the masks."""

    @cached_property
    def items(self) -> list[Item]:
        return [item for split in self.splits.values() for item in split]

    @cached_property
    def further_channels(self) -> dict[str, list[str]]:
        """By the image's first file, if each channel has one."""
        return in_nnunet_folders(self.listing.images) if self.has_masks else {}

    def files_of(self, item: Item) -> tuple[str, ...]:
        return (*item, *self.further_channels.get(item.image, [])) if self.has_masks else item[:1]

    @cached_property
    def files(self) -> list[str]:
        """Those that are read, in the listing's order."""
        used = {name for item in self.items for name in self.files_of(item)}
        return [name for name in self.listing.names if name in used]

    @property
    def passed_over(self) -> list[str]:
        return sorted(set(self.listing.names) - set(self.files))

    @property
    def unread_coco(self) -> list[str]:
        """The COCO JSON that masks or classes were preferred to."""
        return [] if self.drawings else coco_files(self.listing)

    @cached_property
    def categories(self) -> list[str]:
        return self.categories_in(self.items if self.drawings else [])

    def categories_in(self, items: list[Item]) -> list[str]:
        """The background, then those in use. By name, since each JSON has ids of its own."""
        used = {shape.category for item in items for shape in self.drawings[item].shapes}
        return ["background", *sorted(used - {"background"})]


def find_layout(root: Path, masks: str | bool | None = None) -> Layout:
    """`masks` names the masks' folder, or is "coco", False if there are none, or None to tell."""
    if masks is True or masks == "":
        raise InputError(
            "data.masks is the name of the folder that holds the masks, or false, or coco"
        )
    return _layout(list_folder(root), masks)


def has_masks(root: Path, masks: str | bool | None = None) -> bool:
    """Whether a folder is laid out for segmentation rather than with one folder for each class."""
    return find_layout(root, masks).has_masks


@lru_cache(maxsize=2)
def _layout(listing: Listing, masks: str | bool | None) -> Layout:
    if masks == _COCO and (drawn := _from_coco(listing)):
        return drawn
    if masks is not False and (pairs := _pairs(listing, masks)):
        return Layout(listing, True, _without_strays(pairs))
    try:
        layout = _from_classes(listing, masks)
    except InputError:
        if masks is None and (drawn := _from_coco(listing)):
            return drawn
        raise
    return _classes_or_coco(layout) if masks is None else layout


def _pairs(listing: Listing, masks: str | bool | None) -> dict[str, list[Item]] | None:
    try:
        return find_pairs(listing, None if masks is None else str(masks))
    except InputError as error:
        if masks is None and (files := coco_files(listing)):
            raise InputError(f"{error}; or add data.masks=coco to read {files[0]}") from None
        if masks == _COCO:
            raise InputError(f"{error}, and no COCO JSON") from None
        raise


def _from_classes(listing: Listing, masks: str | bool | None) -> Layout:
    splits = find_classes(listing)
    classes = {item.target for items in splits.values() for item in items}
    is_half_of_a_pair = all(meaning(name).kind for name in classes) and masks is not False
    if not classes or is_half_of_a_pair:
        raise missing_masks(listing)
    items = [item for own in splits.values() for item in own]
    marked = {
        item.target: item.image for item in items if has_tag(pairing_key(item.image), "masks")
    }
    if masks is None and marked.keys() == classes and len(items) < 10 * len(classes):
        raise InputError(
            f"each folder in {listing.root} has a file named as a mask, such as "
            f"{min(marked.values())}, but not one image to it; put a case's channels in one file, "
            "or in nnU-Net's imagesTr/ and labelsTr/; for classes, add data.masks=false"
        )
    return Layout(listing, False, splits)


def _from_coco(listing: Listing) -> Layout | None:
    splits, drawings = find_drawings(listing)
    return Layout(listing, True, _without_strays(splits), drawings) if drawings else None


def _classes_or_coco(layout: Layout) -> Layout:
    """Folders of classes win, unless they hold the JSON, as several exports side by side do."""
    classes = {item.target for item in layout.items}
    if len(classes) < 2:
        return _from_coco(layout.listing) or layout
    for file in layout.unread_coco:
        if classes.intersection(file.split("/")[:-1]):
            raise InputError(
                f"{layout.listing.root} has COCO JSON such as {file}, in folders that could be "
                "classes; add data.masks=coco to read it, or data.masks=false for classes"
            )
    return layout


def _without_strays(splits: dict[str, list[Item]]) -> dict[str, list[Item]]:
    """Pairs in no split are for training beside `test` or `val`, and passed over beside `train`."""
    if "all" not in splits or len(splits) == 1:
        return splits
    return {"train": splits.pop("all")} | splits
