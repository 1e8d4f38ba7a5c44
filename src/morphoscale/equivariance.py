"""The action of downscaling by two, and how far a module is from commuting with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, cast

import torch
from torch import Tensor, nn

from morphoscale.functional.levels import crop, resample
from morphoscale.functional.scale_space import Operand
from morphoscale.models import Network, Pyramid
from morphoscale.nn import Lifting, ScaleSpace
from morphoscale.nn.members import call


def downscale(x: Operand) -> Operand:
    """The semigroup's generator: `x(k+1, 2p)` on a scale-space, and `x(2p)` on an image.

    Each level is replaced by the one of twice its spacing, and dropped if there is none.

    Args:
        x: A `ScaleSpace` or (B,C,S,H,W); an image (B,C,H,W); or vectors (B,C), such as logits,
            which are invariant. Five plain axes are never a volume.
    """
    if isinstance(x, ScaleSpace) or x.ndim in (5, 6):
        return _octave_up(ScaleSpace.of(x)).like(x)
    if x.ndim not in (2, 4):
        raise ValueError(f"expected (B,C), (B,C,H,W) or (B,C,S,H,W), not {tuple(x.shape)}")
    return x if x.ndim == 2 else cast(Operand, resample(x, Fraction(2)))


def _octave_up(space: ScaleSpace) -> ScaleSpace:
    by_spacing = dict(zip(space.spacings, space.levels))
    spacings = [d for d in space.spacings if 2 * d in by_spacing]
    if not spacings:
        raise ValueError("downscaling a scale-space takes at least two levels, an octave apart")
    levels = [by_spacing[2 * d] for d in spacings]
    if space.voxel_size:
        raise ValueError("a shift of one octave is defined for cubic voxels only")
    if space.subsampled_from is None:
        return ScaleSpace([resample(level, Fraction(2)) for level in levels], spacings)
    return ScaleSpace(levels, spacings, [(n + 1) // 2 for n in space.subsampled_from])


def equivariance_error(
    module: Callable[[Any], Tensor | ScaleSpace],
    x: Tensor | ScaleSpace,
    action: Callable[[Any], Tensor | ScaleSpace] | None = None,
    ignore_top: int = 0,
) -> float:
    """`max |module(action(x)) − downscale(module(x))| / max |downscale(module(x))|`.

    Scale-spaces are compared on the spacings that both have.

    Args:
        module: A function, or a module, which runs in evaluation mode.
        x: Its input. For a module with a lifting, five axes are a volume.
        action: Downscales x. The default is `downscale`, or for an image that of the module's
            lifting.
        ignore_top: How many top levels to leave out. Filters that span P levels see zeros above
            the top, which spoils P − 1 each.

    Examples:
        >>> from morphoscale.nn import ScaleCorrelation
        >>> equivariance_error(ScaleCorrelation(2, 4), torch.rand(1, 2, 4, 32, 32)) < 1e-5
        True
        >>> equivariance_error(nn.Conv2d(2, 4, 3, padding=1), torch.rand(1, 2, 32, 32)) > 0.1
        True
    """
    modules = list(module.modules()) if isinstance(module, nn.Module) else []
    liftings = [part.downscale for part in modules if isinstance(part, Lifting)]
    is_image = not isinstance(x, ScaleSpace) and x.ndim in ((4, 5) if liftings else (4,))
    shrink: Callable[[Any], Any] = action or (liftings[0] if liftings and is_image else downscale)
    with _evaluating(modules):
        actual, output = module(shrink(x)), module(x)
    if is_image and not isinstance(output, ScaleSpace) and output.ndim == cast(Tensor, x).ndim:
        return _relative_error([(cast(Tensor, actual), resample(output, Fraction(2)))])
    expected = downscale(output)
    if isinstance(expected, ScaleSpace) or expected.ndim >= 5:
        return _error_of_levels(ScaleSpace.of(actual), ScaleSpace.of(expected), ignore_top)
    return _relative_error([(cast(Tensor, actual), expected)])


def layerwise_errors(network: Network | Pyramid, image: Tensor) -> dict[str, float]:
    """The error of `equivariance_error` after the lifting and after each layer of the trunk.

    Each level is compared with the one an octave above it; a single level with itself. The
    network in a `Pyramid` counts as one layer.

    Args:
        network: It runs in evaluation mode.
        image: (B,C,H,W) or (B,C,D,H,W).
    """
    lifting = network.lifting

    def error(small: ScaleSpace, large: ScaleSpace) -> float:
        if any(2 * d in large.spacings for d in large.spacings):
            return _error_of_levels(small, downscale(large))
        return _relative_error([(small.levels[0], resample(large.levels[0], Fraction(2)))])

    with _evaluating(list(network.modules())):
        if isinstance(network, Pyramid):
            halved, [doubled] = lifting.downscale(image), lifting.pyramid(image, [2])
            pair = (lifting.pyramid(halved, [1])[0], doubled)
            outputs = (network.on_level(pair[0]), network.on_level(pair[1]))
            names = (type(part).__name__ for part in (lifting, network.network))
            return dict(zip(names, map(_relative_error, ([pair], [outputs]))))
        small, large = lifting(lifting.downscale(image)), lifting(image)
        errors = {type(lifting).__name__: error(small, large)}
        for index, layer in enumerate(network.trunk):
            small, large = call(layer, small), call(layer, large)
            errors[f"{index} {type(layer).__name__}"] = error(small, large)
    return errors


def _error_of_levels(actual: ScaleSpace, expected: ScaleSpace, ignore_top: int = 0) -> float:
    by_spacing = dict(zip(actual.spacings, actual.levels))
    wanted = list(zip(expected.spacings, expected.levels))[: -ignore_top or None]
    if not wanted:
        raise ValueError(f"ignore_top={ignore_top} leaves no level to compare")
    if any(d not in by_spacing for d, _ in wanted):
        raise ValueError(f"spacings {actual.spacings} and {expected.spacings} do not match")
    pairs = [(by_spacing[d], level) for d, level in wanted]
    if expected.subsampled:  # at a spacing such as 1.5, rounding up twice can add a pixel
        pairs = [(crop(a, b.shape[2:]), crop(b, a.shape[2:])) for a, b in pairs]
    return _relative_error(pairs)


def _relative_error(pairs: list[tuple[Tensor, Tensor]]) -> float:
    for actual, expected in pairs:
        if actual.shape != expected.shape:
            raise ValueError(f"outputs of shapes {actual.shape} and {expected.shape} do not match")
    pairs = [(a.cpu().double(), b.cpu().double()) for a, b in pairs]  # MPS has no float64
    difference = torch.stack([(a - b).abs().max() for a, b in pairs]).max()
    magnitude = torch.stack([expected.abs().max() for _, expected in pairs]).max()
    return (difference / magnitude).item() if difference else 0.0


@contextmanager
def _evaluating(modules: list[nn.Module]) -> Iterator[None]:
    modes = [module.training for module in modules]
    try:
        for module in modules:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module, mode in zip(modules, modes):
            module.training = mode
