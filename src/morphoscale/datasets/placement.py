"""How large a file's pixels are and where they lie, which outputs keep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

_SCREEN_DPIS = (1, 72, 96)
_MILLIMETRES_IN = {"nm": 1e-6, "µm": 1e-3, "mm": 1.0, "cm": 10.0, "inch": 25.4, "m": 1e3}


class Resolution(NamedTuple):
    """Pixels for each `unit` of length, across and down."""

    x: float
    y: float
    unit: str


class Placement(NamedTuple):
    resolution: Resolution | None = None
    geotiff_tags: tuple[tuple[int, int, int, object], ...] = ()
    axes: str = "YX"
    """Of the pixels, after their channels. T and Z may come first."""
    plane_gap: float | None = None
    """In the resolution's unit. Without it, a volume counts as uncalibrated."""
    frame_seconds: float | None = None
    nifti: Any = None
    """The header of such a file."""

    @staticmethod
    def of_voxels(millimetres: Sequence[float]) -> "Placement":
        """Given along Z, if there is one, then Y and X."""
        gap, y, x = (1, *millimetres)[-3:]
        axes = "ZYX"[-len(millimetres) :]
        return Placement(Resolution(1 / x, 1 / y, "mm"), axes=axes, plane_gap=gap)

    def pixel_size(self) -> tuple[list[float], str]:
        """Along Z, if there is one, then Y and X; and its unit, which may be "px"."""
        x, y, unit = self.resolution or (1, 1, "px")
        sizes = [self.plane_gap or 0, 1 / y, 1 / x][-len(self.axes.lstrip("T")) :]
        if 0 in sizes:
            return [1.0] * len(sizes), "px"
        if unit == "inch" and round(x) in _SCREEN_DPIS:  # as programs write where they know none
            return [1.0] * len(sizes), "px"
        if unit in ("cm", "inch") and _MILLIMETRES_IN[unit] / x < 0.02:  # TIFF has no smaller unit
            return [size * _MILLIMETRES_IN[unit] * 1000 for size in sizes], "µm"
        if (unit := plain_unit(unit)) == "px":
            return [size / sizes[-1] for size in sizes], unit
        return sizes, unit

    def voxel_size(self) -> list[float] | None:
        """In millimetres if the unit is known; None if the file says nothing."""
        sizes, unit = self.pixel_size()
        if unit == "px" and set(sizes) == {1}:
            return None
        return [size * _MILLIMETRES_IN.get(unit, 1) for size in sizes]


def plain_unit(unit: str) -> str:
    unit = unit.replace("\\u00B5", "µ")
    if unit in ("pixel", "pixels"):
        return "px"
    return "µm" if unit in ("um", "μm", "micron", "microns") else unit


def converted(length: float, unit: str, other: str) -> float:
    """As it is, if either unit is unknown."""
    own, wanted = (_MILLIMETRES_IN.get(plain_unit(name)) for name in (unit, other))
    return length * own / wanted if own and wanted else length
