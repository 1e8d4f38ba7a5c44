"""What is what in a user's folder, told from the names alone. It loads no image and no PyTorch."""

from morphoscale.layout.finding import Layout, find_layout, has_masks
from morphoscale.layout.listing import (
    IMAGE_SUFFIXES,
    Listing,
    count_files,
    image_files,
    list_folder,
)
from morphoscale.layout.words import Item

__all__ = [
    "IMAGE_SUFFIXES",
    "Item",
    "Layout",
    "Listing",
    "count_files",
    "find_layout",
    "has_masks",
    "image_files",
    "list_folder",
]
