"""Any network, shared over the levels of a pyramid."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from morphoscale.functional.checks import check_counts, check_positive
from morphoscale.models import foreign
from morphoscale.nn import BinomialLifting, Lifting, MeanReduction, Reduction, ScaleSpace
from morphoscale.nn.members import call
from morphoscale.nn.reductions import local_scale
from morphoscale.nn.sharing import map_with_shared_statistics


class Pyramid(nn.Module):
    """`reduction([network(level) for level in lifting(image)])`, for any network of images.

    Halving the image shifts the levels by one octave, so the result hardly changes. A classifier
    gives (B,K); a dense network gives (B,K,H,W), with each level interpolated to the image's size.
    In training, batch normalisation uses the statistics of the finest level on all of them.

    Args:
        network: From (B,C,H,W) to (B,K) or (B,K,H/s,W/s). Of a tuple the first entry counts, and
            of a mapping "out", "logits" or the first. It is neither copied nor changed. It may be
            a network of volumes.
        lifting: Any lifting; its levels are always subsampled here. By default `BinomialLifting`
            with spacings from ½ to 32, of which 1, 2 and 4 are trained on.
        reduction: The mean by default. `WeightedReduction` takes the last of the K outputs.
        multiple: Each level's sides are padded to a multiple of this, by replication.
        smallest: They are padded to at least this, too. A level whose longer side is less is left
            out, unless no other remains.
        finest: In evaluation, levels of a lower spacing are for small images only: they are left
            out once their longer side exceeds `largest`.
        largest: See `finest`.
        overlap: How many of a level's pixels a tile sees beyond what is kept of it.
        window: The only side that the network takes, if there is one. It then runs on adjoining
            windows. Vision transformers of torchvision and timm tell it themselves.
        finest_alone: The share of training steps that use the finest level only. In a network that
            learns from scratch, a coarser level otherwise wins the votes early and keeps them.

    Examples:
        >>> from torchvision.models import resnet18
        >>> Pyramid(resnet18(num_classes=5))(torch.rand(2, 3, 100, 150)).shape
        torch.Size([2, 5])
    """

    def __init__(
        self,
        network: nn.Module,
        lifting: Lifting | None = None,
        reduction: Reduction | None = None,
        multiple: int = 32,
        smallest: int = 64,
        finest: float = 1,
        largest: int = 512,
        overlap: int = 128,
        window: int | None = None,
        finest_alone: float = 0.0,
    ) -> None:
        super().__init__()
        check_counts(multiple=multiple, smallest=smallest, largest=largest, overlap=overlap)
        check_positive(finest=finest)
        if window is not None:
            check_counts(window=window)
        if not isinstance(lifting, Lifting | None):
            raise TypeError(f"lifting must be a Lifting, such as BinomialLifting(), not {lifting}")
        if not isinstance(reduction, nn.Module | None):
            raise TypeError(f"reduction must be a module, such as MaxReduction(), not {reduction}")
        if not 0 <= finest_alone <= 1:
            raise ValueError(f"finest_alone must be a share from 0 to 1, not {finest_alone}")
        self.network, self.finest_alone = network, finest_alone
        self.lifting = lifting or BinomialLifting([0.5, 1, 2, 4, 8, 16, 32], training_levels=3)
        self.reduction = reduction or MeanReduction()
        self.multiple, self.smallest, self.overlap = multiple, smallest, overlap
        self.finest, self.largest = finest, largest
        self.window = window or foreign.fixed_size_of(network)

    def forward(self, image: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self.reduction(self._levels_for_any_size(image))
        return call(self.reduction, self.scale_space(image))

    def scale_space(self, image: Tensor) -> ScaleSpace:
        """The network's output on each level of `image` (B,C,…) that is used."""
        if image.ndim < 3:
            raise ValueError(f"expected images (B,C,H,W), not {tuple(image.shape)}")
        spacings = self.spacings_for(image.shape[2:])
        if self.training and self.finest_alone and torch.rand(()) < self.finest_alone:
            spacings = spacings[:1]
        levels = self.lifting.pyramid(image, spacings)
        if self.training and len(levels) > 1:
            outputs = map_with_shared_statistics(self.on_level, levels, self.network)
        else:
            outputs = [self.on_level(level) for level in levels]
        return self._as_space(outputs, spacings, image)

    def levels(self, image: Tensor) -> list[Tensor]:
        """The same as a list, finest first."""
        return list(self.scale_space(image).levels)

    def local_scale(self, image: Tensor) -> Tensor:
        """(B,H,W), or (B,) of a classifier: the spacing that a `WeightedReduction` prefers."""
        return local_scale(self.reduction, self.scale_space(image))

    def spacings_for(self, size: Sequence[int]) -> list[float]:
        """Of the levels that are used for an image of this size."""
        first, stop = self._used(size)
        return self.lifting.spacings[first:stop]

    def on_level(self, level: Tensor) -> Tensor:
        """The network's output, at the level's size if it is dense."""
        if self.window:
            return foreign.call_in_windows(self.network, level, self.window)
        return foreign.call_padded(self.network, level, self.multiple, self.smallest)

    def _used(self, size: Sequence[int]) -> tuple[Any, Any]:
        """A range of the lifting's levels, by arithmetic alone, so that it can be exported."""
        side: Any = size[0]
        for length in size[1:]:
            side = torch.sym_max(side, length)
        spacings = self.lifting.spacings

        def exceeds(limit: float) -> Any:
            return torch.sym_min(side // (math.floor(limit) + 1), 1)

        optional = [] if self.training else [d for d in spacings[:-1] if d < self.finest]
        first = sum(exceeds(self.largest * d) for d in optional)
        stop = sum(exceeds((self.smallest - 1) * d) for d in spacings)
        return first, torch.sym_max(stop, first + 1)

    def _levels_for_any_size(self, image: Tensor) -> Tensor:
        """A graph holds every level. Those that are too large get a corner, and are dropped."""
        spacings, (first, stop) = self.lifting.spacings, self._used(image.shape[2:])
        optional = sum(d < self.finest for d in spacings[:-1])
        levels = []
        for index, spacing in enumerate(spacings[:optional]):
            is_used, part = 1 - torch.sym_min(first // (index + 1), 1), image
            for dim in range(2, image.ndim):
                count = torch.sym_max(image.shape[dim] * is_used, 2)
                rows = torch.arange(count, device=image.device).clamp(max=image.shape[dim] - 1)
                part = part.index_select(dim, rows)
            levels += self.lifting.pyramid(part, [spacing])
        levels += self.lifting.pyramid(image, spacings[optional:])
        outputs = [self.on_level(level) for level in levels]
        every = self._as_space(outputs, spacings, image).aligned()
        # Each twice, which changes no reduction: an exported axis may never have the length 1.
        return every.index_select(2, torch.arange(2 * first, 2 * stop, device=image.device) // 2)

    def _as_space(self, outputs: list[Tensor], spacings: list[float], image: Tensor) -> ScaleSpace:
        if outputs[0].ndim == 2:
            return ScaleSpace(outputs, spacings)
        return ScaleSpace(outputs, spacings, image.shape[2:], self.lifting.voxel_size)

    def extra_repr(self) -> str:
        names = ("multiple", "smallest", "finest", "largest", "overlap", "window")
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


def finest_for(radius: float | None, ample: float) -> float:
    """The coarsest octave from 1 on which objects of `radius` still have the `ample` one."""
    return 2 ** max(math.floor(math.log2((radius or 1) / ample)), 0)
