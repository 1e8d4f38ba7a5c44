"""The ops in plain PyTorch: the oracle for the kernels, and what export and other devices run.

A *tap* numbers the pixels of a k×k window in reading order. The window of output pixel p starts
at `stride·p − dilation·((k−1)//2)`. Structuring functions arrive as (C, k, k) tables over taps.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_OFFSETS_AT_ONCE = 16


def parabolic_dilation(x: Tensor, curvature: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """`max_d x[i + d] − curvature·d²` along `dim`, and the winning d."""
    lines = x.transpose(dim, 3)
    length = lines.shape[3]
    contrast = (lines.amax(3) - lines.amin(3)).amax((0, 2))
    reach = (contrast / curvature).sqrt().nan_to_num(math.inf).max()
    count = 2 * (reach + 1).clamp(max=length).long().item() + 1
    # 0, −1, 1, −2, 2, …: the first maximum in this order is the tie rule.
    order = torch.arange(count, device=x.device)
    offsets = (order + 1) // 2 * (1 - 2 * (order % 2))
    position = torch.arange(length, device=x.device)[:, None]

    def best_among(offsets: Tensor) -> tuple[Tensor, Tensor]:
        source = (position + offsets).clamp(0, length - 1)
        penalty = (source - position).to(x.dtype).square() * curvature[:, None, None, None]
        value, choice = (lines[..., source] - penalty).max(4)
        return value, offsets[choice].int()

    # An exported graph cannot loop a number of times that depends on the data.
    first, *rest = [offsets] if torch.compiler.is_exporting() else offsets.split(_OFFSETS_AT_ONCE)
    best, winner = best_among(first)
    for chunk in rest:
        value, offset = best_among(chunk)
        winner = torch.where(beats(value, best), offset, winner)
        best = torch.maximum(best, value)
    return best.transpose(dim, 3).contiguous(), winner.transpose(dim, 3).contiguous()


def parabolic_values(x: Tensor, curvature: Tensor, winner: Tensor, dim: int) -> Tensor:
    """The values of `parabolic_dilation`, given its winners."""
    penalty = winner.to(x.dtype).square() * curvature[:, None, None]
    return x.gather(dim, _sources(winner, dim)) - penalty


def parabolic_dilation_backward(grad: Tensor, winner: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Gradients of `parabolic_dilation` for x and for the curvature."""
    grad_x = torch.zeros_like(grad).scatter_add(dim, _sources(winner, dim), grad)
    return grad_x, -(grad * winner.to(grad.dtype).square()).sum((0, 2, 3))


def _sources(winner: Tensor, dim: int) -> Tensor:
    position = torch.arange(winner.shape[dim], device=winner.device)
    return position.view(-1, *[1] * (3 - dim)) + winner


def window_dilation(x: Tensor, table: Tensor, stride: int, dilation: int) -> tuple[Tensor, Tensor]:
    """The maximum of pixel + table over each window, and the first tap that attains it."""
    side, (height, width) = table.shape[-1], x.shape[2:]
    before, after = dilation * ((side - 1) // 2), dilation * (side // 2)
    starts = range(0, side * dilation, dilation)

    def rows_of_taps(image: Tensor, outside: float) -> list[Tensor]:
        """Each (B,C,k,h,w). Along an outer axis, ONNX Runtime reduces far faster."""
        padded = F.pad(image, (before, after) * 2, value=outside)
        columns = torch.stack([padded[:, :, :, j : j + width : stride] for j in starts], 2)
        return [columns[:, :, :, i : i + height : stride] for i in starts]

    heights = table[..., None, None].unbind(1)
    sums = (row + own for row, own in zip(rows_of_taps(x.to(table.dtype), -math.inf), heights))
    if not torch.compiler.is_exporting():  # only +∞ or NaN in the table could win outside
        are_inside = rows_of_taps(x.new_ones(1, 1, height, width, dtype=torch.bool), False)
        sums = (own.where(is_inside, -math.inf) for own, is_inside in zip(sums, are_inside))
    by_row = [own.max(2) for own in sums]
    values, column = (torch.stack(part, 2) for part in zip(*by_row))
    best, row = values.max(2, keepdim=True)
    winner = (row * side + column.gather(2, row)).squeeze(2)
    # Where all is −∞, the first tap inside the image wins.
    top, left = (
        (before + dilation - 1 - torch.arange(0, n, stride, device=x.device)).clamp(0) // dilation
        for n in (height, width)
    )
    return best.squeeze(2).to(x.dtype), winner.maximum(top[:, None] * side + left).to(torch.uint8)


def window_values(x: Tensor, table: Tensor, winner: Tensor, stride: int, dilation: int) -> Tensor:
    """The values of `window_dilation`, given its winners."""
    pixels = winning_pixels(winner, list(x.shape[2:]), table.shape[-1], stride, dilation)
    heights = table.flatten(1).expand(len(x), -1, -1).gather(2, winner.flatten(2).long())
    values = x.to(table.dtype).flatten(2).gather(2, pixels) + heights
    return values.reshape(winner.shape).to(x.dtype)


def window_dilation_backward(
    grad: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int
) -> tuple[Tensor, Tensor]:
    """Gradients of `window_dilation` for x and for the table."""
    exact = grad.to(torch.promote_types(grad.dtype, torch.float32)).flatten(2)
    grad_x = exact.new_zeros(*grad.shape[:2], size[0] * size[1])
    grad_x = grad_x.scatter_add(2, winning_pixels(winner, size, side, stride, dilation), exact)
    grad_table = exact.new_zeros(*grad.shape[:2], side * side)
    grad_table = grad_table.scatter_add(2, winner.flatten(2).long(), exact)
    return grad_x.unflatten(2, size).to(grad.dtype), grad_table.sum(0).unflatten(1, (side, side))


def place(
    y: Tensor, winner: Tensor, size: list[int], side: int, stride: int, dilation: int, empty: float
) -> tuple[Tensor, Tensor]:
    """A canvas with each value of y at its winner's pixel, and the tap of each pixel's owner."""
    pixels, values = winning_pixels(winner, size, side, stride, dilation), y.flatten(2)
    placed, count = canvas(y, pixels, size, empty), values.shape[2]
    order = torch.arange(count, device=y.device).expand_as(pixels)
    claims = torch.where(beats(placed.flatten(2).gather(2, pixels), values), count, order)
    first = pixels.new_full(placed.flatten(2).shape, count)
    first = first.scatter_reduce(2, pixels, claims, "amin")
    return placed, F.pad(winner.flatten(2), (0, 1)).gather(2, first).unflatten(2, size)


def canvas(y: Tensor, pixels: Tensor, size: list[int], empty: float) -> Tensor:
    """That of `place`, from the `winning_pixels`."""
    blank = y.new_full((*y.shape[:2], size[0] * size[1]), empty)
    if empty != -math.inf:
        blank = blank.scatter(2, pixels, y.flatten(2))
    return blank.scatter_reduce(2, pixels, y.flatten(2), "amax").unflatten(2, size)


def place_values(
    y: Tensor, winner: Tensor, owner: Tensor, side: int, stride: int, dilation: int, empty: float
) -> Tensor:
    """The canvas of `place`, given its owners."""
    pixels = winning_pixels(winner, list(owner.shape[2:]), side, stride, dilation)
    owns = owner.flatten(2).gather(2, pixels) == winner.flatten(2)
    spare = math.prod(owner.shape[2:])  # one more pixel, for the losers of collisions
    placed = y.new_full((*y.shape[:2], spare + 1), empty)
    placed = placed.scatter(2, pixels.where(owns, spare), y.flatten(2))
    return placed[:, :, :spare].reshape(owner.shape)


def place_backward(
    grad: Tensor, winner: Tensor, owner: Tensor, side: int, stride: int, dilation: int
) -> Tensor:
    """The gradient of `place` for y."""
    pixels = winning_pixels(winner, list(grad.shape[2:]), side, stride, dilation)
    found, claimed = (x.flatten(2).gather(2, pixels).reshape(winner.shape) for x in (grad, owner))
    return torch.where(claimed == winner, found, 0)


def winning_pixels(
    winner: Tensor, size: list[int], side: int, stride: int, dilation: int
) -> Tensor:
    """Each winner's index in its flattened input plane, as (B, C, pooled pixels)."""
    offsets = dilation * (torch.arange(side, device=winner.device) - (side - 1) // 2)
    rows, columns = (torch.arange(n, device=winner.device) * stride for n in winner.shape[2:])
    of_tap, centres = (i[:, None] * size[1] + j for i, j in [(offsets, offsets), (rows, columns)])
    # In an exported graph, a NaN in the table can win outside the image.
    return (of_tap.flatten()[winner.long()] + centres).flatten(2).clamp(0, size[0] * size[1] - 1)


def beats(value: Tensor, best: Tensor) -> Tensor:
    """Strictly greater, with NaN above everything."""
    return (value > best) | (value.isnan() & ~best.isnan())
