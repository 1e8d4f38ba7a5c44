"""Reductions over the levels: from (B,C,S,…) to (B,C,…)."""

import math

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
        return x.squeeze(2) if x.shape[2] == 1 else x.amax(2)  # ordinary networks pay nothing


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
        return x.logsumexp(2) - math.log(x.shape[2])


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
