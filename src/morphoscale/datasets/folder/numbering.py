"""Telling masks that number their objects from masks of classes."""

from collections import Counter
from collections.abc import Mapping

from morphoscale.datasets.folder.masks import MaskFacts
from morphoscale.errors import InputError

_FEW = 5


def are_numbered(masks: Mapping[str, MaskFacts], found: Mapping[str, set[int]]) -> bool:
    """Objects' numbers name one region each, and count up or rarely come back.

    Classes are the same few values in nearly every mask, or mark several regions, or skip some.
    Where both readings fit, it raises. `found` holds each mask's values.
    """
    values = {path: found[path] - {255} for path in masks}
    marked = [frozenset(own) for own in values.values() if len(own) > 1]
    objects = [len(own) - 1 for own in marked]
    if not marked:
        return False
    regions_each = sum(mask.regions for mask in masks.values()) / sum(objects)
    is_deep = all(mask.is_deep for mask in masks.values())
    is_steady = Counter(marked).most_common(1)[0][1] >= 0.8 * len(marked) and max(objects) < 20
    count_up = all(own == set(range(len(own))) for own in marked)
    count_up = count_up or (max(objects) >= _FEW and all(_is_stretched(found[p]) for p in masks))
    rarely_return = len(set().union(*marked)) > max(8, sum(objects) / 2)
    if regions_each > 2 or not (count_up or rarely_return or max(objects) >= 255):
        return False
    if regions_each > 1.2:  # objects that others cover in part, or stray pixels
        if is_steady or max(objects) < _FEW or (max(objects) < 20 and not count_up):
            return False
        if is_deep and max(objects) >= 20:
            return True
    elif is_steady and not (is_deep and max(objects) >= _FEW):
        return False
    elif not is_steady and (rarely_return or max(objects) >= (3 if is_deep else 2 * _FEW)):
        return True
    fullest = max(values, key=lambda path: len(values[path]))
    raise InputError(
        f"{fullest} seems to number its {max(objects)} objects, but those could be classes; add "
        "data.task=instances to count them, data.merge_instances=true to make them all one class, "
        "or data.task=classes if each number is a class"
    )


def _is_stretched(values: set[int]) -> bool:
    """Whether they run from 0 to 255 in even steps, as numbers do once converted to 8 bits."""
    step = 255 / max(len(values) - 1, 1)
    return all(abs(value - rank * step) <= 1 for rank, value in enumerate(sorted(values)))
