"""Telling the user how their folder was read."""

from collections import Counter
from math import prod

from morphoscale.datasets.folder.encoding import MaskEncoding
from morphoscale.datasets.folder.splits import Splits
from morphoscale.datasets.folder.survey import ImageFacts, Survey, as_size, paired_classes, vanished
from morphoscale.datasets.source import IGNORED, Description
from morphoscale.datasets.voxels import is_implausible
from morphoscale.layout import Item, Layout, count_files


def summarize(
    layout: Layout,
    survey: Survey,
    splits: Splits,
    copies: list[Item],
    description: Description,
    encoding: MaskEncoding | None,
) -> str:
    """Sizes, types and shares are those of the first split."""
    first, items = next(iter(splits.items()))
    images = [survey.images[item.image] for item in items]
    sizes = sorted((image.shape[1:] for image in images), key=prod)
    kinds = Counter(image.kind for image in images)
    lines = {
        "pairs" if encoding else "images": ", ".join(
            f"{len(items)} {split}" for split, items in splits.items()
        ),
        "sizes": f"{as_size(sizes[0])} to {as_size(sizes[-1])}",
        "voxels": _voxels(images, description),
        "channels": str(description.channels),
        "bit depth": ", ".join(f"{kind} in {count} {first} files" for kind, count in kinds.items()),
        "intensity": _intensity(description),
        "classes": _shares(description.classes, survey, items, encoding),
        "objects": _objects(survey, items, encoding),
        "COCO JSON": _coco(layout, survey, encoding),
        "not scored": _copies(copies),
        "passed over": count_files(layout.passed_over),
        "conflict": "" if encoding else _conflict(layout, survey),
        "note": "" if encoding else _doubt(layout, survey),
    }
    return "\n".join(f"  {name:12} {text}" for name, text in lines.items() if text)


def _voxels(images: list[ImageFacts], description: Description) -> str:
    if description.spatial_dims == 2:
        return ""
    if not description.voxel_size:
        return "of unknown size, taken for cubes"
    unknown = sum(image.voxel_size is None for image in images)
    sides = as_size([float(f"{length:.4g}") for length in description.voxel_size])
    assumed = f"; {unknown} files give no size, and are taken to have that" if unknown else ""
    if odd := sum(is_implausible(image.voxel_size, description.voxel_size) for image in images):
        assumed += f"; {odd} are over eightfold off, and only their shape counts"
    return f"resampled to {sides} (Z×Y×X, in mm if the files have a unit){assumed}"


def _intensity(description: Description) -> str:
    if description.exposure:
        return "relative: each image is brought to one range"
    whites = (f", white = {white:g} in {kind}" for kind, white in description.white.items())
    return "absolute" + "".join(whites)


def _shares(
    classes: list[str], survey: Survey, items: list[Item], encoding: MaskEncoding | None
) -> str:
    if encoding:
        by_index = encoding.count(survey.masks_of(items))
        counts = {name: by_index[index] for index, name in enumerate(classes)}
        counts |= {"ignored": by_index[IGNORED]} if by_index[IGNORED] else {}
    else:
        counts = dict.fromkeys(classes, 0) | Counter(item.target for item in items)
    total = sum(counts.values())
    return ", ".join(f"{name} ({count / total:.1%})" for name, count in counts.items())


def _objects(survey: Survey, items: list[Item], encoding: MaskEncoding | None) -> str:
    if not (encoding and encoding.numbers_objects):
        return ""
    if encoding.by_regions:
        return "each connected region is one"
    counts = [len(encoding.values_in(mask) - {0}) for mask in survey.masks_of(items).values()]
    return f"{sum(counts):,} numbered, {min(counts)} to {max(counts):,} in an image"


def _coco(layout: Layout, survey: Survey, encoding: MaskEncoding | None) -> str:
    if unread := layout.unread_coco:
        winner = "masks" if layout.has_masks else "folders of classes"
        return f"the {winner} are read and {unread[0]} is not; data.masks=coco reads it instead"
    if not (layout.drawings and encoding):
        return ""
    drawings = [layout.drawings[item].shapes for item in layout.items]
    shapes = [shape for own in drawings for shape in own]
    parts = [f"{len(shapes):,} annotations in all"]
    if len(names := sorted({shape.category for shape in shapes})) > 1 and not encoding.categories:
        listed = ", ".join(names[:10]) + (", …" if len(names) > 10 else "")
        parts.append(f"{len(names)} categories ({listed}) count as one kind of object")
    if crowds := sum(shape.is_crowd for shape in shapes):
        parts.append(f"{crowds:,} marked iscrowd are ignored ground")
    if lost := vanished(layout, survey)[0]:
        parts.append(f"{lost:,} cover no pixel of their own, and are left out")
    if empty := drawings.count([]):
        parts.append(f"{empty:,} images without any count as empty")
    return "; ".join(parts)


def _copies(copies: list[Item], most: int = 10) -> str:
    names = ", ".join(item.image for item in copies[:most])
    rest = f" and {len(copies) - most} more" if len(copies) > most else ""
    return names and f"{len(copies)} copies of training images: {names}{rest}"


def _conflict(layout: Layout, survey: Survey) -> str:
    first: dict[str, Item] = {}
    for item in layout.items:
        if (twin := first.setdefault(survey.content(item), item)).target != item.target:
            return f"{twin.image} and {item.image} are one image, in two classes"
    return ""


def _doubt(layout: Layout, survey: Survey) -> str:
    if not (pairs := paired_classes(layout, survey)):
        return ""
    return (
        "{}/ and {}/ have files of the same names and sizes, and are read as classes; if one "
        "holds masks, name it with data.masks".format(*min(pairs))
    )
