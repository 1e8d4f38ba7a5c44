"""Modules: liftings, layers on a scale-space, reductions over its levels, and pooling."""

from morphoscale.functional import ScaleSpace
from morphoscale.nn.binomial import BinomialLifting
from morphoscale.nn.cascades import DilationCascade, GaussianCascade
from morphoscale.nn.hourglass import Hourglass
from morphoscale.nn.layers import (
    ScaleBatchNorm,
    ScaleCorrelation,
    ScaleLayer,
    ScalePool,
    SpatialMax,
)
from morphoscale.nn.liftings import (
    ClosingLifting,
    DilationLifting,
    ErosionLifting,
    GaussianLifting,
    IdentityLifting,
    Lifting,
    MorphologicalLifting,
    OpeningLifting,
    SelfDualLifting,
    TopHatLifting,
)
from morphoscale.nn.pooling import (
    BilinearUnpool2d,
    MaxUnpool2d,
    MorphPool2d,
    MorphUnpool2d,
    Pooling,
    StridedPool2d,
    Unpooling,
)
from morphoscale.nn.reductions import (
    LogSumExpReduction,
    MaxReduction,
    MeanReduction,
    Reduction,
    SoftmaxReduction,
    WeightedReduction,
)
from morphoscale.nn.sequential import ScaleSequential
from morphoscale.nn.structures import FlatStructure, GeneralStructure, ParabolicStructure
from morphoscale.nn.volumes import (
    MaxUnpool3d,
    MorphPool3d,
    MorphUnpool3d,
    StridedPool3d,
    TrilinearUnpool3d,
)

__all__ = [
    "BilinearUnpool2d",
    "BinomialLifting",
    "ClosingLifting",
    "DilationCascade",
    "DilationLifting",
    "ErosionLifting",
    "FlatStructure",
    "GaussianCascade",
    "GaussianLifting",
    "GeneralStructure",
    "Hourglass",
    "IdentityLifting",
    "Lifting",
    "LogSumExpReduction",
    "MaxReduction",
    "MaxUnpool2d",
    "MaxUnpool3d",
    "MeanReduction",
    "MorphPool2d",
    "MorphPool3d",
    "MorphUnpool2d",
    "MorphUnpool3d",
    "MorphologicalLifting",
    "OpeningLifting",
    "ParabolicStructure",
    "Pooling",
    "Reduction",
    "ScaleBatchNorm",
    "ScaleCorrelation",
    "ScaleLayer",
    "ScalePool",
    "ScaleSequential",
    "ScaleSpace",
    "SelfDualLifting",
    "SoftmaxReduction",
    "SpatialMax",
    "StridedPool2d",
    "StridedPool3d",
    "TopHatLifting",
    "TrilinearUnpool3d",
    "Unpooling",
    "WeightedReduction",
]
