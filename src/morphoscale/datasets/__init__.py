"""Data sets. Each is a `Source` of training, validation and test samples.

PyTorch is imported only where it is used, so that a report can check its data without it.
"""

from morphoscale.datasets.folder import Folder
from morphoscale.datasets.mnist_large_scale import MNISTLargeScale
from morphoscale.datasets.nuclei import Nuclei
from morphoscale.datasets.public import DSB2018, EMPS, Hippocampus, Pets
from morphoscale.datasets.rgbd import NYUv2, NYUv2Half, Stanford2D3DS, SunRGBD
from morphoscale.datasets.shapes import Shapes
from morphoscale.datasets.source import IGNORED, Description, Sample, Samples, Source

__all__ = [
    "DSB2018",
    "EMPS",
    "IGNORED",
    "Description",
    "Folder",
    "Hippocampus",
    "MNISTLargeScale",
    "NYUv2",
    "NYUv2Half",
    "Nuclei",
    "Pets",
    "Sample",
    "Samples",
    "Shapes",
    "Source",
    "Stanford2D3DS",
    "SunRGBD",
]
