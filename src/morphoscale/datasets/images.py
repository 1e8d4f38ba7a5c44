"""Images as a viewer shows them, and what is white in them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphoscale.datasets import nifti
from morphoscale.datasets.decoding import (
    LOWEST_MEASUREMENT,
    Decoded,
    decode,
    is_no_data,
)
from morphoscale.datasets.placement import Placement
from morphoscale.errors import InputError

_WHITES = (1, 255, 4095, 65535)
_USUAL_FILL = -9999
_FAR_BEYOND = 8


class Picture(NamedTuple):
    pixels: np.ndarray
    """(C,H,W) in the file's own type, or as float32 with NaN where there is no data.

    T and Z may come before H, as the placement says.
    """
    kind: str
    """The file's type: "uint8", "uint16", or "float" for any other."""
    name: str
    """For messages."""
    is_colour: bool = False
    placement: Placement = Placement()

    @property
    def missing(self) -> np.ndarray | None:
        """Where there is no data, if anywhere."""
        has_gaps = self.pixels.dtype.kind == "f" and np.isnan(self.pixels.min())
        return np.isnan(self.pixels).any(0) if has_gaps else None

    @property
    def position(self) -> list[Any] | None:
        """Of a NIfTI file."""
        return None if self.placement.nifti is None else nifti.position(self.placement.nifti)

    @property
    def brightest(self) -> float:
        return float(np.nan_to_num(np.fmax.reduce(self.pixels, axis=None)))


def read_image(path: Path, stack: str | None = None, further: Sequence[Path] = ()) -> Picture:
    """`stack` is as in `decode`, and the `further` files hold more channels."""
    first, *others = (as_picture(decode(file, stack), str(file)) for file in (path, *further))
    for other in others:
        is_aligned = nifti.lie_alike(first.position, other.position)
        if other.pixels.shape[1:] != first.pixels.shape[1:] or not is_aligned:
            raise InputError(f"{other.name} is a channel of {path}, but lies on another grid")
    if not others:
        return first
    return first._replace(pixels=np.concatenate([part.pixels for part in (first, *others)]))


def as_picture(decoded: Decoded, name: str) -> Picture:
    """With no alpha, with 0 as black, and with grey that was saved as RGB as one channel."""
    pixels = decoded.pixels
    if pixels.dtype == bool:
        pixels = (pixels != bool(decoded.black)) * np.uint8(255)
    elif decoded.black:
        pixels = np.concatenate([decoded.black - pixels[:1], pixels[1:]])
    kind = pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float"
    if decoded.has_alpha:
        pixels = _flattened(pixels[:-1], pixels[-1])
    if len(pixels) == 3 and decoded.placement.nifti is None and _is_grey(pixels, decoded.is_lossy):
        pixels = pixels[1:2]
    pixels = _with_gaps(pixels, decoded.no_data, name)
    return Picture(pixels, kind, name, decoded.is_colour, decoded.placement)


def _is_grey(rgb: np.ndarray, is_lossy: bool) -> bool:
    if is_lossy and rgb.dtype == np.uint8:  # compression tints a little
        return bool((rgb.max(0) - rgb.min(0)).max() <= 2)
    return all(np.array_equal(rgb[0], other) for other in rgb[1:])


def _flattened(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """On black, or on white if it is a drawing whose black strokes would vanish."""
    if alpha.min() == alpha.max():
        return colours
    white = np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else alpha.max()
    opacity = alpha / np.float32(alpha.max())
    opaque = opacity > 0.5
    black_share = (colours.max(0)[opaque] <= white / 16).mean()
    is_drawing = black_share == 1 or (black_share > 0.1 and opaque.mean() < 0.5)
    return (colours * opacity + is_drawing * white * (1 - opacity)).astype(colours.dtype)


def _with_gaps(pixels: np.ndarray, no_data: float | None, name: str) -> np.ndarray:
    if no_data is None and pixels.dtype.kind != "u":
        lowest = float(pixels.min())
        is_fill = lowest == _USUAL_FILL or -np.inf < lowest < LOWEST_MEASUREMENT
        no_data = lowest if is_fill else None
    measured = pixels
    if no_data is not None:
        gaps = is_no_data(pixels, no_data)
        if pixels.dtype.kind == "u":  # a pure colour has the tagged 0 or 255 in some channels
            gaps &= gaps.all(0)
        if gaps.any():
            measured = np.where(gaps, 0, pixels)
            pixels = measured.astype(np.float32)
            pixels[gaps] = np.nan
    if not np.isfinite([measured.min(), measured.max()]).all():
        raise InputError(
            f"{name} has NaN or infinite pixels; replace them with numbers, or with −9999 where "
            "there is no data"
        )
    return pixels


def match_channels(pixels: np.ndarray, channels: int, name: str) -> np.ndarray:
    check_channels(len(pixels), channels, name)
    return np.broadcast_to(pixels, (channels, *pixels.shape[1:]))


def check_channels(found: int, channels: int, name: str) -> None:
    if found != channels and (found, channels) != (1, 3):
        raise InputError(
            f"{name} has {found} channels where the training images have {channels}; "
            "save it as those were saved"
        )


def nearest_white(kind: str, brightest: float) -> float:
    """The usual full range that holds the brightest value of a whole data set."""
    slack = 2 if kind == "float" else 1  # filtering overshoots
    whites = [w for w in _WHITES if brightest <= w * slack and (w > 1 or kind == "float")]
    return float(whites[0]) if whites else brightest


def calibrated(
    picture: Picture, known: Mapping[str, float], white: float | None = None
) -> tuple[np.ndarray, float]:
    """The pixels, and the value that stands for 1: as in the training files of this type, if any.

    A lone pixel far above that takes the value of a neighbour.
    """
    pixels, kind = picture.pixels, picture.kind
    if kind == "uint8":
        return pixels, white or 255.0
    expected = white or known.get(kind)
    if expected and picture.brightest <= _FAR_BEYOND * expected:
        return pixels, expected
    without_spikes = np.minimum(pixels, np.roll(pixels, (2, 3), (-2, -1)))
    white = white or _white_of(picture._replace(pixels=without_spikes), known)
    return np.where(pixels > _FAR_BEYOND * white, without_spikes, pixels), white


def _white_of(picture: Picture, known: Mapping[str, float]) -> float:
    kind, brightest = picture.kind, picture.brightest
    # A range many times the known one is another kind of file, not a brighter picture.
    if kind in known and brightest <= _FAR_BEYOND * known[kind]:
        return known[kind]
    own = nearest_white(kind, brightest)
    if own == (65535 if kind == "uint16" else 1) or not brightest:
        return own
    own = min(known.values(), default=own)  # right if only the file's type differs
    raise InputError(
        f"{picture.name} holds values up to {brightest:g}, and the training files do not tell what "
        f"is white among those; save it as they were saved, or, if it is in their units, predict "
        f"with white={own:g}"
    )
