"""From an image file to its stored values and what the file says about them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import PHOTOMETRIC

from morphoscale.errors import InputError

MOST_PIXELS = 160_000_000
LOWEST_MEASUREMENT = -1e30
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLANES = ("YX", "YXS", "SYX", "CYX", "YXC", "YXQ")
_PILLOW_MODES: dict[int, str] = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737)
_UNITS = {2: "inch", 3: "cm"}


class Resolution(NamedTuple):
    """Pixels for each `unit` of length, across and down."""

    x: float
    y: float
    unit: str


class Placement(NamedTuple):
    """How large the pixels are and where they lie, which outputs keep."""

    resolution: Resolution | None = None
    geotiff_tags: tuple[tuple[int, int, int, object], ...] = ()


class Decoded(NamedTuple):
    pixels: np.ndarray
    """(C,H,W) as stored, turned upright; a palette image in its colours, and inks as RGB."""
    indices: np.ndarray | None = None
    """(H,W), for a palette image."""
    has_alpha: bool = False
    is_colour: bool = False
    """Red, green and blue, as opposed to channels that were each exposed on their own."""
    is_lossy: bool = False
    black: int | None = None
    """The stored value of black, if 0 stands for white."""
    no_data: float | None = None
    placement: Placement = Placement()


def decode(path: Path) -> Decoded:
    with _reading(path), path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_STARTS
        decoded, orientation = _decode_tiff(path) if is_tiff else _decode_with_pillow(path)
    if orientation != 1 and (size := decoded.placement.resolution):
        turned = Resolution(size.y, size.x, size.unit) if orientation > 4 else size
        decoded = decoded._replace(placement=Placement(turned))
    indices = None if decoded.indices is None else _upright(decoded.indices, orientation)
    return decoded._replace(pixels=_upright(decoded.pixels, orientation), indices=indices)


def is_no_data(pixels: np.ndarray, tag: float) -> np.ndarray:
    if np.isnan(tag):
        return np.isnan(pixels)
    # A tag gives the lowest float in too few digits to compare.
    return pixels < LOWEST_MEASUREMENT if tag < LOWEST_MEASUREMENT else pixels == tag


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened ({error.strerror})") from error
    except Exception as error:  # each decoder has its own kinds
        raise InputError(
            f"{path} is truncated or not an image ({error}); copy or export it again"
        ) from error


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} has more than {MOST_PIXELS:,} pixels; cut it into parts")


def _stack(path: Path, pages: int) -> InputError:
    return InputError(f"{path} is a stack of {pages} pages; save each page as a file of its own")


def _channels_first(pixels: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.atleast_3d(pixels), 2, 0)


def _decode_with_pillow(path: Path) -> tuple[Decoded, int]:
    with Image.open(path) as file:
        if file.width * file.height > MOST_PIXELS:
            raise _too_large(path)
        is_jpeg = file.format in ("JPEG", "MPO")  # an MPO's further frames are previews
        if not is_jpeg and (pages := getattr(file, "n_frames", 1)) > 1:
            raise _stack(path, pages)
        is_lossy = is_jpeg or (file.format == "WEBP" and b"VP8L" not in path.read_bytes())
        indices = np.asarray(file) if file.mode == "P" else None
        if file.format == "PNG" and file.tile and str(file.tile[0][3]).endswith(";16B"):
            from imagecodecs import png_decode

            pixels = png_decode(path.read_bytes())  # Pillow would keep 8 bits of colour
        elif file.mode in ("P", "PA", "CMYK", "YCbCr"):
            pixels = np.asarray(file.convert("RGBA" if file.has_transparency_data else "RGB"))
        else:
            pixels = np.asarray(file)
        orientation = file.getexif().get(ExifTags.Base.Orientation, 1)
        x, y = file.info.get("dpi", (0, 0))
    pixels = _channels_first(pixels)
    resolution = Resolution(float(x), float(y), "inch") if x > 0 and y > 0 else None
    decoded = Decoded(pixels, indices, len(pixels) in (2, 4), len(pixels) >= 3, is_lossy)
    return decoded._replace(placement=Placement(resolution)), orientation


def _decode_tiff(path: Path) -> tuple[Decoded, int]:
    with tifffile.TiffFile(path) as file:
        series = max(file.series, key=lambda series: series.size)  # the others are thumbnails
        page = series.keyframe
        if page.imagewidth * page.imagelength > MOST_PIXELS or series.size > 4 * MOST_PIXELS:
            raise _too_large(path)
        sizes = {a: n for a, n in zip(series.axes, series.shape) if n > 1 or a in "YX"}
        axes, twins = "".join(sizes), sum(other.shape == series.shape for other in file.series)
        if axes not in _PLANES or twins > 1:
            raise _stack(path, max(len(file.pages), 2))
        pixels = series.asarray().reshape(list(sizes.values()))
        pixels = _channels_first(pixels) if axes.startswith("YX") else pixels
        # In ImageJ's files, a palette or an inversion is only how the values are displayed.
        is_displayed = file.is_imagej and page.photometric != PHOTOMETRIC.RGB
        decoded = Decoded(pixels) if is_displayed else _interpreted(pixels, page)
        on_earth = (
            (tag.code, tag.dtype, tag.count, tag.value) for tag in page.tags if tag.code in _GEOTIFF
        )
        no_data = page.tags.valueof("GDAL_NODATA")
        return decoded._replace(
            is_lossy=page.compression == tifffile.COMPRESSION.JPEG,
            no_data=None if no_data is None else float(no_data),
            placement=Placement(_resolution(file, page), tuple(on_earth)),
        ), page.tags.valueof("Orientation", 1)


def _interpreted(pixels: np.ndarray, page: tifffile.TiffPage) -> Decoded:
    space = page.photometric
    if space == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        rgb = np.concatenate([colours.astype(np.uint8)[:, pixels[0]], pixels[1:]], dtype=np.uint8)
        return Decoded(rgb, pixels[0], has_alpha=len(rgb) == 4, is_colour=True)
    is_converted = space == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    if space in _PILLOW_MODES and not is_converted:
        return Decoded(_as_rgb(pixels, _PILLOW_MODES[space]), is_colour=True)
    # A fourth fluorescence channel is often labelled alpha: only a constant one is dropped.
    has_alpha = bool(page.extrasamples) and len(pixels) in (2, 4)
    has_alpha = has_alpha and 0 < pixels[-1].min() == pixels[-1].max()
    is_inverted = space == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu"
    return Decoded(
        pixels,
        has_alpha=has_alpha,
        is_colour=len(pixels) - has_alpha == 3 and (space == PHOTOMETRIC.RGB or is_converted),
        black=2**page.bitspersample - 1 if is_inverted else None,
    )


def _as_rgb(pixels: np.ndarray, mode: str) -> np.ndarray:
    planes = pixels[: Image.getmodebands(mode)] >> 8 * (pixels.itemsize - 1)
    content = np.moveaxis(planes, 0, 2).astype(np.uint8).tobytes()
    image = Image.frombytes(mode, pixels.shape[:0:-1], content)
    return _channels_first(np.asarray(image.convert("RGB")))


def _resolution(file: tifffile.TiffFile, page: tifffile.TiffPage) -> Resolution | None:
    if file.is_ome:
        image = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
        facts = (image[0] if isinstance(image, list) else image)["Pixels"]
        if facts.get("PhysicalSizeX") and facts.get("PhysicalSizeY"):
            sizes = facts["PhysicalSizeX"], facts["PhysicalSizeY"]
            return Resolution(1 / sizes[0], 1 / sizes[1], facts.get("PhysicalSizeXUnit", "µm"))
    unit = (file.imagej_metadata or {}).get("unit") or _UNITS.get(page.resolutionunit)
    (x, per_x), (y, per_y) = (page.tags.valueof(f"{a}Resolution", (0, 0)) for a in "XY")
    if unit and x and y and per_x and per_y:
        return Resolution(x / per_x, y / per_y, str(unit))
    return None


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation on the last two axes."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-2, -1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[..., ::-1]
    return pixels[..., ::-1, :] if orientation in (3, 4, 7, 8) else pixels
