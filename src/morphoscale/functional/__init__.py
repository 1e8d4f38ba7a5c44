"""The operators as plain functions."""

from morphoscale.functional import registration
from morphoscale.functional.correlation import scale_correlation
from morphoscale.functional.gaussian import discrete_gaussian
from morphoscale.functional.morphology import (
    quadratic_closing,
    quadratic_dilation,
    quadratic_erosion,
    quadratic_opening,
)
from morphoscale.functional.pooling import (
    Provenance,
    max_unpool2d,
    morph_pool2d,
    morph_pool3d,
    morph_unpool2d,
    morph_unpool3d,
)
from morphoscale.functional.scale_space import ScaleSpace

registration.register()

__all__ = [
    "Provenance",
    "ScaleSpace",
    "discrete_gaussian",
    "max_unpool2d",
    "morph_pool2d",
    "morph_pool3d",
    "morph_unpool2d",
    "morph_unpool3d",
    "quadratic_closing",
    "quadratic_dilation",
    "quadratic_erosion",
    "quadratic_opening",
    "scale_correlation",
]
