"""What is what in a user's folder, from names and COCO JSON. It loads no image and no PyTorch."""

from morphoscale.layout.coco import Drawing, Shape
from morphoscale.layout.finding import Layout, find_layout, has_masks
from morphoscale.layout.listing import (
    IMAGE_SUFFIXES,
    Listing,
    count_files,
    image_files,
    is_nifti,
    list_folder,
    split_suffix,
)
from morphoscale.layout.words import Item

__all__ = [
    "IMAGE_SUFFIXES",
    "Drawing",
    "Item",
    "Layout",
    "Listing",
    "Shape",
    "count_files",
    "find_layout",
    "has_masks",
    "image_files",
    "is_nifti",
    "list_folder",
    "split_suffix",
]
