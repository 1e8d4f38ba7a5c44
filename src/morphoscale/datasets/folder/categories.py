"""What the annotations of COCO JSON stand for: objects, one foreground, or classes."""

from morphoscale.datasets.folder.encoding import MaskEncoding, refuse_too_many
from morphoscale.errors import InputError
from morphoscale.layout import Item, Layout


def drawn_encoding(layout: Layout, items: list[Item], classes: list[str] | None) -> MaskEncoding:
    """The categories as the `classes` of their names, or without these, as numbered objects."""
    if classes is None:
        return MaskEncoding([0, 1], numbers_objects=True)
    for item in items:
        if unknown := set(layout.categories_in([item])[1:]).difference(classes):
            raise InputError(
                f"{layout.listing.root / item.target} has the category {min(unknown)!r} in "
                f"{item.image}, but the classes are {', '.join(classes[:20])}; rename it, or train "
                "on that class too"
            )
    # Classes that this folder lacks get indices that no mask holds.
    names = list(dict.fromkeys(layout.categories + classes))
    values = [0, *map(names.index, classes[1:])]
    refuse_too_many(set(values))
    return MaskEncoding(values, by_palette_index=True, categories=classes)
