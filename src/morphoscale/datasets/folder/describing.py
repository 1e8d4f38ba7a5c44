"""What a model must know of a folder's training images."""

from collections import Counter
from dataclasses import asdict, replace
from math import prod
from statistics import median_low

from morphoscale.datasets import intensities, nifti
from morphoscale.datasets.folder.encoding import MaskEncoding
from morphoscale.datasets.folder.sizes import radii_of_classes, radii_of_objects
from morphoscale.datasets.folder.survey import Survey
from morphoscale.datasets.images import check_channels, nearest_white
from morphoscale.datasets.source import Description, spread
from morphoscale.datasets.transforms import nearest
from morphoscale.datasets.voxels import size_on_grid, usual_voxel_size
from morphoscale.errors import InputError
from morphoscale.layout import Item

_PIXELS_TO_DECODE, _PIXELS_TO_SAMPLE = 100_000_000, 2_000_000


def with_channels(description: Description, survey: Survey, train: list[Item]) -> Description:
    """The usual number; grey images among coloured ones are repeated."""
    counts = Counter(survey.images[item.image].shape[0] for item in train)
    channels = 3 if set(counts) == {1, 3} else counts.most_common(1)[0][0]
    return replace(description, offset=[0.0] * channels, span=[1.0] * channels)


def with_grid(description: Description, survey: Survey, train: list[Item]) -> Description:
    """If most training images are volumes: their usual voxel size, and their size at that."""
    images = [survey.images[item.image] for item in train]
    volumes = [image for image in images if len(image.shape) == 4]
    if len(volumes) <= len(images) / 2:
        return description
    voxel_size = usual_voxel_size([image.voxel_size for image in volumes])
    description = replace(description, spatial_dims=3, voxel_size=voxel_size)
    sizes = [_size_on_grid(description, survey, item) for item in train]
    return replace(description, usual_size=list(map(median_low, zip(*sizes))))


def have_affines(survey: Survey, train: list[Item]) -> bool:
    return any(nifti.has_affine(survey.images[item.image].position) for item in train)


def _size_on_grid(description: Description, survey: Survey, item: Item) -> list[int]:
    image, name = survey.images[item.image], str(survey.root / item.image)
    return size_on_grid(image.shape[1:], image.voxel_size, description.voxel_size, name)


def with_sizes(
    description: Description, survey: Survey, train: list[Item], encoding: MaskEncoding | None
) -> Description:
    if encoding is None:
        sides = [max(survey.images[item.image].shape[1:]) for item in train]
        return replace(description, usual_side=median_low(sides))
    some = _affordable(survey, train, fewest=2, most=64)
    masks = (
        nearest(encoding.targets(*survey.reader.codes(i)), _size_on_grid(description, survey, i))
        for i in some
    )
    measure = radii_of_objects if encoding.numbers_objects else radii_of_classes
    return replace(description, radii=measure(masks, description.voxel_size))


def as_absolute(description: Description, survey: Survey, train: list[Item]) -> Description:
    images = [survey.images[item.image] for item in train]
    white = {
        kind: nearest_white(kind, max(image.brightest for image in images if image.kind == kind))
        for kind in sorted({image.kind for image in images} - {"uint8"})
    }
    some = _affordable(survey, train, fewest=8, most=512)
    pictures = (survey.reader.picture(item.image) for item in some)
    count = min(max(_PIXELS_TO_SAMPLE // len(survey.images), 2000), 20_000)
    return intensities.with_usual_range(replace(description, white=white), pictures, count)


def as_relative(
    description: Description, survey: Survey, train: list[Item], encoding: MaskEncoding | None
) -> Description:
    is_colour = any(survey.images[item.image].is_colour for item in train)
    samples = (
        (
            survey.reader.picture(item.image),
            encoding.targets(*survey.reader.codes(item)) if encoding else None,
        )
        for item in _affordable(survey, train, fewest=2, most=32)
    )
    return replace(description, relative=asdict(intensities.usual_exposure(samples, is_colour)))


def _affordable(survey: Survey, items: list[Item], fewest: int, most: int) -> list[Item]:
    largest = max(prod(survey.images[item.image].shape) for item in items)
    count = min(max(_PIXELS_TO_DECODE // largest, fewest), most)
    return [items[index] for index in spread(len(items), count)]


def check_fit(description: Description, survey: Survey, items: list[Item]) -> None:
    classes = set(description.classes)
    for image, target in items:
        name = f"{survey.root}/{image}"
        if (axes := len(survey.images[image].shape) - 1) != description.spatial_dims:
            found, usual = ("a volume", "planes") if axes == 3 else ("a plane", "volumes")
            raise InputError(
                f"{name} is {found}, and the training images are {usual}, so it cannot be "
                "trained on or scored"
            )
        if description.needs_affine:
            nifti.require_affine(survey.images[image].position, name)
        check_channels(survey.images[image].shape[0], description.channels, name)
        if not survey.masks and target not in classes:
            raise InputError(
                f"{name}: the class {target!r} is none of those trained on "
                f"({', '.join(description.classes[:20])}); rename its folder, or move it away"
            )
