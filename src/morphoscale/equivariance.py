"""The action of downscaling by two, and how far a module is from commuting with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from morphoscale.models import Network
from morphoscale.nn import Lifting
from morphoscale.nn.sequential import apply_to_levels


def downscale(x: Tensor) -> Tensor:
    """The semigroup's generator: `x(k+1, 2p)` on (B,C,S,H,W), and `x(2p)` on (B,C,H,W).

    A scale-space comes back with one level less. Vectors (B,C), such as logits, are invariant.
    """
    if x.ndim not in (2, 4, 5):
        raise ValueError(f"expected (B,C), (B,C,H,W) or (B,C,S,H,W), not {tuple(x.shape)}")
    if x.ndim == 5 and x.shape[2] < 2:
        raise ValueError("downscaling a scale-space takes at least two levels")
    return x if x.ndim == 2 else x[:, :, ::2, ::2] if x.ndim == 4 else x[:, :, 1:, ::2, ::2]


def equivariance_error(
    module: Callable[[Tensor], Tensor],
    x: Tensor,
    action: Callable[[Tensor], Tensor] | None = None,
    ignore_top: int = 0,
) -> float:
    """`max |module(action(x)) − downscale(module(x))| / max |downscale(module(x))|`.

    The module runs in evaluation mode. `action` defaults to `downscale`, or for an image to that
    of the module's lifting. Scale-spaces are compared on the levels that both have, less
    `ignore_top`: filters that span P levels see zeros above the top, which spoils P − 1 each.

    >>> from morphoscale.nn import ScaleCorrelation
    >>> equivariance_error(ScaleCorrelation(2, 4), torch.rand(1, 2, 4, 32, 32)) < 1e-5
    True
    >>> equivariance_error(nn.Conv2d(2, 4, 3, padding=1), torch.rand(1, 2, 32, 32)) > 0.1
    True
    """
    modules = list(module.modules()) if isinstance(module, nn.Module) else []
    liftings = [part.downscale for part in modules if isinstance(part, Lifting)]
    action = action or (liftings[0] if liftings and x.ndim == 4 else downscale)
    with _evaluating(modules):
        actual, expected = module(action(x)), downscale(module(x))
    if expected.ndim == 5:
        levels = expected.shape[2] - ignore_top
        if levels < 1:
            raise ValueError(f"ignore_top={ignore_top} leaves no level to compare")
        actual, expected = actual[:, :, :levels], expected[:, :, :levels]
    return _relative_error([(actual, expected)])


def layerwise_errors(network: Network, image: Tensor) -> dict[str, float]:
    """The error of `equivariance_error` after the lifting and after each layer of the trunk.

    Each level is compared with the one an octave above it; a single level with itself.
    """
    lifting = network.lifting

    def error() -> float:
        spacings = lifting.spacings
        octaves = [(k, spacings.index(2 * d)) for k, d in enumerate(spacings) if 2 * d in spacings]
        shrink = torch.clone if octaves and lifting.subsample else downscale
        return _relative_error([(small[k], shrink(large[up])) for k, up in octaves or [(0, 0)]])

    with _evaluating(list(network.modules())):
        small, large = lifting.lift(lifting.downscale(image)), lifting.lift(image)
        errors = {type(lifting).__name__: error()}
        for index, layer in enumerate(network.trunk):
            small, large = (apply_to_levels(layer, x, lifting.dilations) for x in (small, large))
            errors[f"{index} {type(layer).__name__}"] = error()
    return errors


def _relative_error(pairs: list[tuple[Tensor, Tensor]]) -> float:
    for actual, expected in pairs:
        if actual.shape != expected.shape:
            raise ValueError(f"outputs of shapes {actual.shape} and {expected.shape} do not match")
    difference = torch.stack([(a.double() - b.double()).abs().max() for a, b in pairs]).max()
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
