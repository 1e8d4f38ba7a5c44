"""From an image file to its stored values and what the file says about them."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import PHOTOMETRIC

from morphoscale.datasets import nifti
from morphoscale.datasets.placement import Placement, Resolution, converted
from morphoscale.errors import InputError
from morphoscale.layout import is_nifti

MOST_PIXELS = 160_000_000
LOWEST_MEASUREMENT = -1e30
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_STACK_AXES = {"depth": "Z", "time": "T"}
_MOST_CHANNELS = 4
_PILLOW_MODES: dict[int, str] = {
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
}
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737)
_UNITS = {2: "inch", 3: "cm"}


class Decoded(NamedTuple):
    pixels: np.ndarray
    """(C,…) as stored, turned upright; a palette image in its colours, and inks as RGB.

    The placement names the other axes.
    """
    indices: np.ndarray | None = None
    """For a palette image, with no channels."""
    has_alpha: bool = False
    is_colour: bool = False
    """Red, green and blue, as opposed to channels that were each exposed on their own."""
    is_lossy: bool = False
    black: int | None = None
    """The stored value of black, if 0 stands for white."""
    no_data: float | None = None
    placement: Placement = Placement()


def decode(path: Path, stack: str | None = None) -> Decoded:
    """`stack` is "depth" or "time": what the pages of a TIFF are, if it does not name them."""
    with _reading(path):
        if is_nifti(path.name):
            return _decode_nifti(path)
        is_tiff = _is_tiff(path)
        decoded, orientation = _decode_tiff(path, stack) if is_tiff else _decode_with_pillow(path)
    if orientation != 1 and (size := decoded.placement.resolution):
        turned = Resolution(size.y, size.x, size.unit) if orientation > 4 else size
        decoded = decoded._replace(
            placement=decoded.placement._replace(resolution=turned, geotiff_tags=())
        )
    indices = None if decoded.indices is None else _upright(decoded.indices, orientation)
    return decoded._replace(pixels=_upright(decoded.pixels, orientation), indices=indices)


def check_stack(stack: str | None, setting: str) -> None:
    if stack is not None and stack not in _STACK_AXES:
        raise InputError(f"{setting}={stack} is unknown; choose depth or time")


def is_stack(path: Path, stack: str | None = None) -> bool:
    """Whether it is a TIFF with depth or time, by its header alone."""
    with _reading(path):
        if not _is_tiff(path):
            return False
        with tifffile.TiffFile(path) as file:
            return not _main_series(file, path, stack)[1].keys().isdisjoint("TZ")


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
    except (InputError, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened ({error.strerror})") from error
    except Exception as error:  # each decoder has its own kinds
        raise InputError(
            f"{path} is truncated or not an image ({error}); copy or export it again"
        ) from error


def _is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _TIFF_STARTS


def _check_size(path: Path, one_frame: int, values: int) -> None:
    if one_frame > MOST_PIXELS or values > 4 * MOST_PIXELS:
        raise _too_large(path)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} has more than {MOST_PIXELS:,} pixels; cut it into parts")


def _stack(path: Path, pages: int) -> InputError:
    return InputError(f"{path} is a stack of {pages} pages; save each page as a file of its own")


def _channels_first(pixels: np.ndarray) -> np.ndarray:
    return np.moveaxis(np.atleast_3d(pixels), 2, 0)


def _decode_nifti(path: Path) -> Decoded:
    file = nifti.opened(path)
    _check_size(path, math.prod(file.shape[:3]), math.prod(file.shape))
    if file.get_data_dtype().kind == "c" or sum(n > 1 for n in file.shape[3:]) > 1:
        raise InputError(f"{path} has complex values or five axes; save one real part of it")
    pixels, placement = nifti.read(file)
    return Decoded(pixels, no_data=np.nan if np.isnan(pixels.min()) else None, placement=placement)


def _decode_with_pillow(path: Path) -> tuple[Decoded, int]:
    with Image.open(path) as file:
        _check_size(path, file.width * file.height, file.width * file.height)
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


def _main_series(
    file: tifffile.TiffFile, path: Path, stack: str | None
) -> tuple[list[tifffile.TiffPageSeries], dict[str, int]]:
    """Those that hold the image, and the lengths of its axes among T, Z, C, Y and X, as stored."""
    largest = max(file.series, key=lambda series: series.size)  # the others are thumbnails
    parts = [series for series in file.series if series.shape == largest.shape]
    stored = [("Q", len(parts)), *zip(largest.axes, largest.shape)]
    stored = [(axis, n) for axis, n in stored if n > 1 or axis in "YX"]
    names = "".join(axis for axis, _ in stored).replace("S", "C").replace("XQ", "XC")
    # Unless told otherwise, tifffile saves a few pages as colours, and for ImageJ as channels.
    is_colours = stack == "depth" and stored[0][0] == "S"
    if stack and names == "CYX" and (is_colours or stored[0][1] > _MOST_CHANNELS):
        names = "QYX"
    names = "".join(a if a in "TZCYX" else _STACK_AXES.get(stack or "", "Q") for a in names)
    if len(set(names)) < len(names) or (file.is_ome and len(parts) > 1):
        raise InputError(
            f"{path} has several axes that it does not tell apart; save it as an ImageJ hyperstack "
            "or as OME-TIFF, with one position"
        )
    if "Q" in names:
        raise InputError(
            f"{path} is a stack of {stored[names.index('Q')][1]} pages that could be depth or "
            "time; add data.stack=depth to train, or stack=depth or stack=time to predict"
        )
    return parts, {name: n for name, (_, n) in zip(names, stored)}


def _decode_tiff(path: Path, stack: str | None) -> tuple[Decoded, int]:
    with tifffile.TiffFile(path) as file:
        parts, sizes = _main_series(file, path, stack)
        page, sizes = parts[0].keyframe, {"C": 1} | sizes if "C" not in sizes else sizes
        _check_size(path, math.prod(sizes.get(a, 1) for a in "ZYX"), math.prod(sizes.values()))
        pixels = np.stack([part.asarray() for part in parts]) if parts[1:] else parts[0].asarray()
        axes = "".join(axis for axis in "TZYX" if axis in sizes)
        order = [list(sizes).index(axis) for axis in "C" + axes]
        pixels = pixels.reshape(list(sizes.values())).transpose(order)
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
            placement=_placement(file, page)._replace(geotiff_tags=tuple(on_earth), axes=axes),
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
    content = np.moveaxis(planes, 0, -1).astype(np.uint8).tobytes()
    image = Image.frombytes(mode, (pixels.shape[-1], math.prod(pixels.shape[1:-1])), content)
    return _channels_first(np.asarray(image.convert("RGB"))).reshape(3, *pixels.shape[1:])


def _placement(file: tifffile.TiffFile, page: tifffile.TiffPage) -> Placement:
    if file.is_ome:
        image = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
        facts = (image[0] if isinstance(image, list) else image)["Pixels"]
        if facts.get("PhysicalSizeX") and facts.get("PhysicalSizeY"):
            unit = facts.get("PhysicalSizeXUnit", "µm")
            across, down, gap = (
                converted(facts.get(key, 0), facts.get(f"{key}Unit", "µm"), unit)
                for key in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ")
            )
            resolution = Resolution(1 / across, 1 / down, unit)
            return Placement(
                resolution, plane_gap=gap or None, frame_seconds=facts.get("TimeIncrement")
            )
    notes = file.imagej_metadata or {}
    unit = notes.get("unit") or _UNITS.get(page.resolutionunit) or ("spacing" in notes and "pixel")
    (x, per_x), (y, per_y) = (page.tags.valueof(f"{a}Resolution", (0, 0)) for a in "XY")
    if not (unit and x and y and per_x and per_y):
        return Placement(frame_seconds=notes.get("finterval"))
    spacing = abs(notes.get("spacing", 1 if "unit" in notes else 0))  # ImageJ leaves out a 1
    gap = converted(spacing, str(notes.get("zunit", unit)), str(unit))
    resolution = Resolution(x / per_x, y / per_y, str(unit))
    return Placement(resolution, plane_gap=gap or None, frame_seconds=notes.get("finterval"))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation on the last two axes."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-2, -1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[..., ::-1]
    return pixels[..., ::-1, :] if orientation in (3, 4, 7, 8) else pixels
