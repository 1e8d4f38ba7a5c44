"""Parsing a COCO JSON file into what is drawn on each image."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from morphoscale.errors import InputError

_USUAL_NAME = re.compile(r"(instances_.+|.*\.coco)\.json", re.IGNORECASE)
_CVAT_LICENSES = [{"name": "", "id": 0, "url": ""}]


class Shape(NamedTuple):
    category: str
    segmentation: Any
    """Polygons or run lengths, as the file has them."""
    is_crowd: bool
    """Whether it covers objects that were not told apart."""


class Drawing(NamedTuple):
    file_name: str
    size: tuple[int, int] | None
    """Height and width. Label Studio gives none for an image without annotations."""
    shapes: list[Shape]


def seems_coco(path: Path) -> bool:
    """Without parsing, so that it also holds for a damaged file."""
    try:
        text = _text(path)
    except OSError:
        text = ""
    return _seems_coco(path, text)


def read_coco(path: Path) -> list[Drawing] | None:
    """None if the file is JSON of another kind."""
    text = ""
    try:
        content = json.loads(text := _text(path))
    except (OSError, ValueError) as error:
        if _seems_coco(path, text):
            raise InputError(f"{path} is damaged ({error}); export it again") from error
        return None
    if not _is_coco(content):
        return None
    try:
        return _drawings(path, content)
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        fault = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not valid COCO JSON ({fault}); export it again") from error


def _text(path: Path) -> str:
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), errors="replace")  # it knows the BOMs


def _seems_coco(path: Path, text: str) -> bool:
    has_images = '"images"' in text and '"file_name"' in text
    has_shapes = '"image_id"' in text and '"annotations"' in text
    return has_images or has_shapes or bool(_USUAL_NAME.fullmatch(path.name))


def _is_coco(content: Any) -> bool:
    if not isinstance(content, dict):
        return False
    images, annotations = content.get("images"), content.get("annotations")
    if not (isinstance(images, list) and isinstance(annotations, list)):
        return False
    first = annotations[0] if annotations and isinstance(annotations[0], dict) else {}
    is_other_task = "caption" in first or "segments_info" in first
    return not is_other_task and any(isinstance(i, dict) and "file_name" in i for i in images)


def _drawings(path: Path, content: dict[str, Any]) -> list[Drawing]:
    drawings: dict[str, Drawing] = {}
    for image in content["images"]:
        if (key := str(image["id"])) in drawings:
            raise InputError(f"{path} gives two images the id {key}; give each its own")
        height, width = (int(image.get(side) or 0) for side in ("height", "width"))
        size = (height, width) if height and width else None
        drawings[key] = Drawing(str(image["file_name"]), size, [])
    names = {str(kind["id"]): str(kind["name"]) for kind in content.get("categories") or []}
    has_crowds = _means_crowds(content)
    for annotation in content["annotations"]:
        if (key := str(annotation["image_id"])) not in drawings:
            raise InputError(
                f"{path} annotates the image id {key}, which it does not list; export it again"
            )
        if not (segmentation := annotation.get("segmentation")):
            raise _boxes(path, content["annotations"], drawings[key].file_name)
        category = str(annotation.get("category_id", "object"))
        is_crowd = has_crowds and _is_crowd(annotation)
        drawings[key].shapes.append(Shape(names.get(category, category), segmentation, is_crowd))
    return list(drawings.values())


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return bool(int(annotation.get("iscrowd") or 0))


def _means_crowds(content: dict[str, Any]) -> bool:
    """CVAT sets `iscrowd` on each brush mask, to say only that it is stored as run lengths."""
    annotations = content["annotations"]
    is_from_cvat = content.get("licenses") == _CVAT_LICENSES or any(
        "occluded" in (annotation.get("attributes") or ()) for annotation in annotations
    )
    return not is_from_cvat and not all(map(_is_crowd, annotations))


def _boxes(path: Path, annotations: list[dict[str, Any]], image: str) -> InputError:
    """To leave them out would teach that these objects are background."""
    count = sum(not annotation.get("segmentation") for annotation in annotations)
    return InputError(
        f"{path} has only a box and no outline for {count:,} of its {len(annotations):,} "
        f"annotations, such as one in {image}; draw them as polygons or masks, and export as COCO "
        "segmentation"
    )
