"""Writing predicted images, signed so that they are never taken for inputs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from morphoscale.datasets import nifti
from morphoscale.datasets.placement import Placement
from morphoscale.layout import is_nifti

SIGNATURE = "morphoscale"


def write_image(
    path: Path,
    pixels: np.ndarray,
    placement: Placement | None = None,
    palette: np.ndarray | None = None,
) -> None:
    """A PNG of (H,W) or (H,W,3), or with the placement's axes and size an ImageJ TIFF or NIfTI.

    The last two may have channels first.
    """
    if placement and placement.nifti is not None:
        nifti.write(path, pixels, placement.nifti, SIGNATURE)
        return
    if path.suffix == ".tif":
        _write_tiff(path, pixels, placement or Placement())
        return
    picture, notes = Image.fromarray(pixels), PngImagePlugin.PngInfo()
    notes.add_text("Software", SIGNATURE)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    picture.save(path, pnginfo=notes, compress_level=3)


def _write_tiff(path: Path, pixels: np.ndarray, placement: Placement) -> None:
    resolution = placement.resolution
    axes = placement.axes
    if pixels.ndim > len(axes):
        pixels, axes = np.moveaxis(pixels, 0, -3), axes.replace("Y", "CY")
    metadata: dict[str, Any] = {"axes": axes}
    if "Z" in axes and placement.plane_gap:
        metadata["spacing"] = placement.plane_gap
    if "T" in axes and placement.frame_seconds:
        metadata["finterval"] = placement.frame_seconds
    if resolution:  # ImageJ's header is ASCII, with Java's escapes
        unit = resolution.unit
        metadata["unit"] = "".join(c if c.isascii() else f"\\u{ord(c):04X}" for c in unit)
    header: dict[str, Any] = {"imagej": True, "metadata": metadata}
    if pixels.dtype == np.uint32:  # ImageJ reads this type, which tifffile will not write for it
        header = {
            "description": tifffile.imagej_description(pixels.shape, **metadata),
            "metadata": None,
        }
    tifffile.imwrite(
        path,
        pixels,
        **header,
        photometric="minisblack",
        software=SIGNATURE,
        extratags=[(*tag, True) for tag in placement.geotiff_tags],
        resolution=resolution and (resolution.x, resolution.y),
        resolutionunit={"inch": 2, "cm": 3}.get(metadata.get("unit", ""), 1),
    )


def is_signed(path: Path) -> bool:
    with suppress(Exception):  # each reader has its own kinds, and a damaged file is not ours
        if is_nifti(path.name):
            return bool(nifti.opened(path).header["intent_name"] == SIGNATURE.encode())
        if path.suffix == ".tif":
            with tifffile.TiffFile(path) as tiff:
                return tiff.pages.first.software == SIGNATURE
        if path.suffix == ".png":
            with Image.open(path) as picture:
                return picture.info.get("Software") == SIGNATURE
    return False
