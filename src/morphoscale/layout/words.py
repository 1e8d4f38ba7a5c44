"""The words that people name their folders and files with."""

import re
import unicodedata
from functools import cache
from typing import Literal, NamedTuple

Kind = Literal["images", "masks"]

_SPLITS = {
    "train": "train training tr",
    "val": "val valid validation validate dev",
    "test": "test testing ts",
}
_KINDS: dict[Kind, str] = {
    "images": "images image imgs img jpegimages",
    "masks": "masks mask labels label lbl annotations annotation ann segmentations segmentation "
    "segs seg segmaps gt groundtruth",
}
_SPLIT_OF = {word: split for split, words in _SPLITS.items() for word in words.split()}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_FILLERS = {"set", "data", "dir"}
# nnU-Net ends an image's name in 0000, Cellpose a mask's in cp_masks, and ilastik in
# Simple Segmentation. ImageJ starts it with Mask of.
_TAGS = {
    kind: re.compile(
        rf"(^|(?<=/))({words})(( of |[_\-. ])(?=[^/]+$)|$)|[_\-. ](cp_|simple )?({words}|0000)$"
    )
    for kind, words in ((kind, "|".join(words.split())) for kind, words in _KINDS.items())
}


class Item(NamedTuple):
    """An image's name below the root, with that of its mask or COCO JSON, or with its class."""

    image: str
    target: str


class Meaning(NamedTuple):
    kind: Kind | None = None
    split: str | None = None


@cache
def meaning(folder: str) -> Meaning:
    """What a folder's name says, if all its words are known: `masks`, `val2017`, `imagesTr`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|20\d\d$", " ", folder).lower().strip("_- ")
    words = set(re.split(r"[_\- ]+", re.sub("ground.truths?", "gt", spaced))) - _FILLERS
    kinds = {_KIND_OF[word] for word in words if word in _KIND_OF}
    splits = {_SPLIT_OF[word] for word in words if word in _SPLIT_OF}
    if len(kinds) > 1 or len(splits) > 1 or len(kinds) + len(splits) < len(words):
        return Meaning()
    return Meaning(min(kinds, default=None), min(splits, default=None))


def composed(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def pairing_key(name: str) -> str:
    return composed(name).casefold().removesuffix(".gz").rpartition(".")[0]


def has_tag(key: str, kind: Kind) -> bool:
    return bool(_TAGS[kind].search(key.removesuffix(".ome")))


def without_tag(key: str, kind: Kind) -> str:
    """`a_mask` and `mask_a` become `a`."""
    return _TAGS[kind].sub("", key.removesuffix(".ome")).removesuffix(".ome")
