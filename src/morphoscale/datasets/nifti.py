"""NIfTI files, turned to one orientation when they are read and back when they are written.

In that orientation Z runs down the body, Y to its back and X to its right.
"""

import gzip
import logging
from pathlib import Path
from typing import Any

import numpy as np

from morphoscale.datasets.placement import Placement, Resolution
from morphoscale.errors import InputError

_XYZ = ("R", "P", "I")
_UNITS = {"meter": "m", "micron": "µm"}


def opened(path: Path) -> Any:
    """With its header read, and none of its voxels."""
    import nibabel

    logging.getLogger("nibabel.global").setLevel(logging.ERROR)  # it mends headers aloud
    return nibabel.load(path, mmap=False)


def read(file: Any) -> tuple[np.ndarray, Placement]:
    """(C,Z,Y,X), or (C,Y,X) of a single axial plane. Axes past the third are the channels."""
    from nibabel import orientations

    header, is_scaled = file.header, (file.dataobj.slope, file.dataobj.inter) != (1, 0)
    values = np.asarray(file.dataobj, np.float32 if is_scaled else None)
    if values.dtype.names:
        values = np.stack([values[colour] for colour in values.dtype.names], -1)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    stored = values.reshape((*_size(header), -1), order="F")
    pixels = np.ascontiguousarray(orientations.apply_orientation(stored, _turn(header)).T)
    x, y, z = np.linalg.norm(upright_affine(header)[:3, :3], axis=0).tolist()
    resolution = Resolution(1 / x, 1 / y, _UNITS.get(header.get_xyzt_units()[0], "mm"))
    if pixels.shape[1] == 1:
        return pixels[:, 0], Placement(resolution, nifti=header)
    return pixels, Placement(resolution, axes="ZYX", plane_gap=z, nifti=header)


def write(path: Path, pixels: np.ndarray, header: Any, signature: str) -> None:
    """Values (…,Z,Y,X) on the grid of `header`. Axes before those follow them in the file."""
    import nibabel
    from nibabel import orientations

    grid = header.get_data_shape()[:3]
    if _upright_size(header)[2] == 1:
        pixels = np.expand_dims(pixels, -3)
    back = orientations.ornt_transform(orientations.axcodes2ornt(_XYZ), _orientation(header))
    values = orientations.apply_orientation(pixels.T, back)
    kind = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    file = kind(values.reshape(grid) if values.ndim == 3 else values, None, header)
    file.set_data_dtype(values.dtype)
    own: Any = file.header
    own.set_intent("none", name=signature)
    own["cal_min"] = own["cal_max"] = 0  # the image's range for display
    own.extensions.clear()
    with path.open("wb") as stream:
        if path.suffix.lower() != ".gz":
            file.to_stream(stream)
            return
        with gzip.GzipFile("", "wb", 1, stream, mtime=0) as packed:
            file.to_stream(packed)


def upright_affine(header: Any) -> np.ndarray:
    """From the X, Y and Z of what `read` gives to the scanner's coordinates."""
    from nibabel import orientations

    return header.get_best_affine() @ orientations.inv_ornt_aff(_turn(header), _size(header))


def position(header: Any) -> list[Any]:
    """In plain values: how a file is stored, where it lies, and whether it says nothing of that.

    The last is whether it has an affine at all.
    """
    is_coded = bool(header["sform_code"] or header["qform_code"])
    is_blank = not is_coded or np.array_equal(header.get_best_affine(), np.eye(4))
    return [_orientation(header).tolist(), upright_affine(header).tolist(), is_blank, is_coded]


def has_affine(position: list[Any] | None) -> bool:
    return position is not None and position[3]


def require_affine(position: list[Any] | None, name: str) -> None:
    """Of a NIfTI file. Readers differ on which side is left in one that has none."""
    if position is not None and not has_affine(position):
        raise InputError(
            f"{name} does not say which side is left (its sform and qform codes are 0), and the "
            "training scans do; save it with its affine"
        )


def lie_alike(one: list[Any] | None, other: list[Any] | None) -> bool:
    """Whether the voxels of two files of one size correspond, given each one's `position`."""
    if one is None or other is None:
        return one is other
    if one[0] == other[0] and (one[2] or other[2]):
        return True
    voxel = np.linalg.norm(np.array(one[1])[:3, :3], axis=0).min()
    apart = np.abs(np.subtract(one[1], other[1]))
    return bool(apart[:, :3].max() < voxel / 100 and apart[:, 3].max() < voxel / 2)


def _size(header: Any) -> tuple[int, ...]:
    return (*header.get_data_shape(), 1, 1)[:3]


def _upright_size(header: Any) -> list[int]:
    return [_size(header)[axis] for axis in np.argsort(_turn(header)[:, 0])]


def _orientation(header: Any) -> np.ndarray:
    from nibabel import orientations

    return orientations.io_orientation(header.get_best_affine())


def _turn(header: Any) -> np.ndarray:
    from nibabel import orientations

    return orientations.ornt_transform(_orientation(header), orientations.axcodes2ornt(_XYZ))
