"""Reductions over the levels: from (B,C,S,…) to (B,C,…)."""

import torch
from torch import Tensor, nn

from morphoscale.functional import ScaleSpace


class Reduction(nn.Module):
    """From a `ScaleSpace`, or a tensor (B,C,S,…), to a plain (B,C,…).

    Subsampled levels are first interpolated to the image's size. A subclass defines `reduce`, which
    treats each pixel by itself. None tells the levels apart by their index, which would break
    equivariance.

    Args:
        dropout: Scale dropout: in training, each sample loses that share of its levels at random.
    """

    own_channels = 0
    """How many of the last channels it takes for itself."""

    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must lie in [0, 1), not {dropout}")
        self.dropout = dropout

    def forward(self, x: Tensor | ScaleSpace) -> Tensor:
        if isinstance(x, ScaleSpace):
            x = x.aligned()
        if self.training and self.dropout:
            batch, channels, levels, *size = x.shape
            count = max(1, round(levels * (1 - self.dropout)))
            kept = torch.rand(batch, levels, device=x.device).argsort(1)[:, :count]
            index = kept.view(batch, 1, count, *[1] * len(size))
            x = x.gather(2, index.expand(batch, channels, count, *size))
        return self.reduce(x)

    def reduce(self, x: Tensor) -> Tensor:
        """(B,C,S,…) to (B,C,…)."""
        raise NotImplementedError


class MaxReduction(Reduction):
    """`max_k x_k`. Levels that tie share the gradient.

    Args:
        dropout: As in `Reduction`.
    """

    def reduce(self, x: Tensor) -> Tensor:
        is_single = isinstance(x.shape[2], int) and x.shape[2] == 1
        return x.squeeze(2) if is_single else x.amax(2)  # ordinary networks pay nothing


class MeanReduction(Reduction):
    """`mean_k x_k`.

    Args:
        dropout: As in `Reduction`.
    """

    def reduce(self, x: Tensor) -> Tensor:
        return x.mean(2)


class LogSumExpReduction(Reduction):
    """`log mean_k exp(x_k)`: a smooth maximum.

    Args:
        dropout: As in `Reduction`.
    """

    def reduce(self, x: Tensor) -> Tensor:
        return x.logsumexp(2) - x.new_ones(x.shape[2], dtype=torch.float32).sum().log().to(x.dtype)


class SoftmaxReduction(Reduction):
    """`Σ_k softmax(β·x)_k · x_k` with β learned: the mean at β = 0, the maximum as β grows.

    Args:
        dropout: As in `Reduction`.
    """

    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__(dropout)
        self.beta = nn.Parameter(torch.zeros(()))

    def reduce(self, x: Tensor) -> Tensor:
        return ((self.beta * x).softmax(2) * x).sum(2)


class WeightedReduction(Reduction):
    """`Σ_k softmax(w)_k · x_k`, where w is the last channel: the levels compete for each pixel.

    The network thus needs one output more, and learns where each level is to be believed.

    Args:
        dropout: As in `Reduction`.
        keep: Whether w stays among the outputs, so that a loss can teach it directly.
    """

    def __init__(self, dropout: float = 0.0, keep: bool = False) -> None:
        super().__init__(dropout)
        self.own_channels = 0 if keep else 1

    def reduce(self, x: Tensor) -> Tensor:
        if x.shape[1] <= self.own_channels:
            raise ValueError("the last channel weights the levels, so the network needs one more")
        return (x[:, -1:].softmax(2) * x[:, : x.shape[1] - self.own_channels]).sum(2)


def local_scale(reduction: nn.Module, space: ScaleSpace) -> Tensor:
    """`Π_k d_k ^ softmax(w)_k`, as (B,…): it doubles where the objects are twice as large."""
    if not isinstance(reduction, WeightedReduction):
        raise ValueError(
            "a map of local scale needs a WeightedReduction (scale_reduction=weighted)"
        )
    weights = space.map(lambda level: level[:, -1:]).aligned()[:, 0].float().softmax(1)
    octaves = torch.tensor(space.spacings, device=weights.device).log2()
    return (weights.movedim(1, -1) * octaves).sum(-1).exp2()
