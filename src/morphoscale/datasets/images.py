"""Reading image files as people save them."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

from morphoscale.errors import InputError

MOST_PIXELS = 160_000_000
_WHITES = (1, 255, 4095, 65535)


class Decoded(NamedTuple):
    pixels: np.ndarray
    """(C,H,W) as stored, turned upright; palette images in their colours."""
    indices: np.ndarray | None = None
    """(H,W), for a palette image."""
    has_alpha: bool = False
    lossy: bool = False


def read_image(path: Path) -> np.ndarray:
    """(C,H,W) in the file's own type, with no alpha, and grey saved as RGB as one channel."""
    decoded = decode(path)
    return tidy(decoded.pixels, decoded.has_alpha, str(path))


def tidy(pixels: np.ndarray, has_alpha: bool, name: str) -> np.ndarray:
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * np.uint8(255)
    if not np.isfinite([pixels.min(), pixels.max()]).all():
        raise InputError(f"{name} has NaN or infinite pixels; replace them with numbers")
    if has_alpha:
        pixels, alpha = pixels[:-1], pixels[-1]
        if alpha.min() != alpha.max():  # shown on black
            pixels = (pixels * (alpha / np.float32(alpha.max()))).astype(pixels.dtype)
    if len(pixels) == 3 and all(np.array_equal(pixels[0], other) for other in pixels[1:]):
        return pixels[:1]
    return pixels


def number_type(pixels: np.ndarray) -> str:
    return pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float"


def nearest_white(kind: str, brightest: float) -> float:
    """The usual full range that holds the brightest value of a whole data set."""
    slack = 2 if kind == "float" else 1  # filtering overshoots
    whites = [w for w in _WHITES if brightest <= w * slack and (w > 1 or kind == "float")]
    return float(whites[0]) if whites else brightest


def white_of(kind: str, brightest: float, known: Mapping[str, float], name: str) -> float:
    """The value that stands for 1: as in the training files of this type, if there were any."""
    if kind == "uint8":
        return 255.0
    # A range many times the known one is another kind of file, not a brighter picture.
    if kind in known and brightest <= 8 * known[kind]:
        return known[kind]
    own = nearest_white(kind, brightest)
    if own == (65535 if kind == "uint16" else 1) or not brightest:
        return own
    raise InputError(
        f"{name} holds values up to {brightest:g}, and the training files do not tell what is "
        f"white among those; save it as they were saved, or predict with white={own:g}"
    )


def match_channels(pixels: np.ndarray, channels: int, name: str) -> np.ndarray:
    if len(pixels) == 1 and channels == 3:
        return np.broadcast_to(pixels, (3, *pixels.shape[1:]))
    if len(pixels) != channels:
        raise InputError(
            f"{name} has {len(pixels)} channels where the training images have {channels}; "
            "save it as those were saved"
        )
    return pixels


def decode(path: Path) -> Decoded:
    with _reading(path):
        is_tiff = path.suffix.lower() in (".tif", ".tiff")
        decoded, orientation = _decode_tiff(path) if is_tiff else _decode_with_pillow(path)
    indices = None if decoded.indices is None else _upright(decoded.indices, orientation)
    return decoded._replace(pixels=_upright(decoded.pixels, orientation), indices=indices)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Exception as error:  # each decoder has its own kinds
        raise InputError(
            f"{path} is truncated or not an image ({error}); copy or export it again"
        ) from error


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} has more than {MOST_PIXELS:,} pixels; cut it into parts")


def _stack(path: Path, pages: int) -> InputError:
    return InputError(f"{path} is a stack of {pages} pages; save each page as a file of its own")


def _decode_with_pillow(path: Path) -> tuple[Decoded, int]:
    with Image.open(path) as file:
        if file.width * file.height > MOST_PIXELS:
            raise _too_large(path)
        lossy = file.format in ("JPEG", "MPO")  # an MPO's further frames are previews
        if not lossy and (pages := getattr(file, "n_frames", 1)) > 1:
            raise _stack(path, pages)
        indices = None
        if file.format == "PNG" and str(file.tile[0][3]).endswith(";16B"):
            pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow would keep 8 bits of colour
        elif file.mode == "P":
            indices = np.asarray(file)
            pixels = np.asarray(file.convert("RGBA" if file.has_transparency_data else "RGB"))
        else:
            pixels = np.asarray(file.convert("RGB") if file.mode in ("CMYK", "YCbCr") else file)
        orientation = file.getexif().get(ExifTags.Base.Orientation, 1)
    pixels = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    return Decoded(pixels, indices, len(pixels) in (2, 4), lossy), orientation


def _decode_tiff(path: Path) -> tuple[Decoded, int]:
    with tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        if page.imagewidth * page.imagelength > MOST_PIXELS or series.size > 4 * MOST_PIXELS:
            raise _too_large(path)
        axes = "".join(axis for axis, n in zip(series.axes, series.shape) if n > 1 or axis in "YX")
        shape = [series.shape[series.axes.index(axis)] for axis in axes]
        twins = sum(other.shape == series.shape for other in file.series)
        if axes not in ("YX", "YXS", "SYX", "CYX", "YXC", "YXQ") or twins > 1:
            raise _stack(path, max(len(file.pages), 2))
        pixels, indices = series.asarray().reshape(shape), None
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            colours = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
            pixels, indices = colours.astype(np.uint8)[:, pixels], pixels
        elif axes.startswith("YX"):
            pixels = np.moveaxis(np.atleast_3d(pixels), 2, 0)
        # tifffile labels booleans "white is zero" and means nothing by it.
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
            pixels = ~pixels
        # A fourth fluorescence channel is often labelled alpha: only a constant one is dropped.
        has_alpha = bool(page.extrasamples) and len(pixels) in (2, 4)
        has_alpha = has_alpha and 0 < pixels[-1].min() == pixels[-1].max()
        lossy = page.compression == tifffile.COMPRESSION.JPEG
        return Decoded(pixels, indices, has_alpha, lossy), page.tags.valueof("Orientation", 1)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation on the last two axes."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-2, -1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[..., ::-1]
    return pixels[..., ::-1, :] if orientation in (3, 4, 7, 8) else pixels
