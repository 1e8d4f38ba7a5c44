"""Taking turns at timing, and measuring memory and floors."""

import itertools
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from statistics import median
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

from morphoscale.ops import backends, definitions
from morphoscale.runs.machine import computes_in_bfloat16

Work = Callable[[], Tensor]
_WARM_UPS, _FEWEST_TURNS, _SECONDS = 3, 5, 1.0


@dataclass
class Case:
    name: str
    ours: Work
    peers: dict[str, Work]
    bytes_moved: float = 0
    flops: float = 0
    dtype: torch.dtype = torch.float32
    agreement: tuple[Work, Work] | None = None
    """Outputs to compare instead, where the peer computes another function by design."""
    may_flip: bool = False
    """Rounding can change a pooling's winner, and much of its image: judge the median image."""


@dataclass
class Machine:
    device: str
    bandwidth: float
    rates: dict[torch.dtype, float]

    @classmethod
    def measure(cls, device: str) -> "Machine":
        source = torch.ones(1 << 26, device=device)
        target = torch.empty_like(source)
        [seconds] = take_turns([lambda: target.copy_(source)])
        rates = {dtype: _matrix_rate(device, dtype) for dtype in precisions(device).values()}
        return cls(device, 2 * source.nbytes / seconds, rates)

    def __str__(self) -> str:
        rates = ", ".join(
            f"{rate / 1e9:.0f} GFLOP/s in {dtype}" for dtype, rate in self.rates.items()
        )
        return f"{self.bandwidth / 1e9:.0f} GB/s, {rates}"


def in_plain_pytorch() -> AbstractContextManager[object]:
    """Within it, no kernel runs and nothing is fused."""
    return patch.object(backends, "_for_device", lambda _: definitions)


def precisions(device: str) -> dict[str, torch.dtype]:
    """Those that the hardware computes in."""
    is_native = computes_in_bfloat16(torch.device(device).type)
    return {"float32": torch.float32} | ({"bfloat16": torch.bfloat16} if is_native else {})


def _matrix_rate(device: str, dtype: torch.dtype) -> float:
    """The better of a product and a wide convolution: on some processors the BLAS lags."""
    a = torch.rand(1536, 1536, device=device, dtype=dtype)
    x, w = (
        torch.rand(shape, device=device, dtype=dtype).contiguous(memory_format=torch.channels_last)
        for shape in [(8, 128, 64, 64), (128, 128, 3, 3)]
    )
    product, convolution = take_turns([lambda: a @ a, lambda: F.conv2d(x, w, padding=1)])
    return max(2 * len(a) ** 3 / product, 2 * x.numel() * w[0].numel() / convolution)


def seconds_of(work: Work) -> float:
    start = time.perf_counter()
    if work().is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def take_turns(contestants: Sequence[Work]) -> list[float]:
    """The median seconds of each."""
    times: list[list[float]] = [[] for _ in contestants]
    while (
        len(times[0]) < _WARM_UPS + _FEWEST_TURNS
        or sum(sum(t[_WARM_UPS:]) for t in times) < _SECONDS
    ):
        for work, own in zip(contestants, times):
            own.append(seconds_of(work))
    return [median(own[_WARM_UPS:]) for own in times]


def peak_bytes(work: Work, device: str) -> int:
    """The most that PyTorch's allocator held at once, beyond the inputs."""
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events), default=0)


def compare(case: Case, machine: Machine, each_peer: bool = False) -> dict[str, str]:
    tolerance = 1e-4 if case.dtype == torch.float32 else 5e-2
    for ours, peer in (
        [case.agreement] if case.agreement else [(case.ours, p) for p in case.peers.values()]
    ):
        actual, expected = ours().float(), peer().float()
        parts = len(actual) if case.may_flip else 1
        errors, sizes = (x.reshape(parts, -1).norm(dim=1) for x in (actual - expected, expected))
        assert (errors / sizes).median() <= tolerance, f"{case.name} disagrees"
    seconds, *others = take_turns([case.ours, *case.peers.values()])
    fastest, peer_name = min(zip(others, case.peers))
    memory, peer_memory = (
        peak_bytes(work, machine.device) for work in (case.ours, case.peers[peer_name])
    )
    floor = max(case.bytes_moved / machine.bandwidth, case.flops / machine.rates[case.dtype])
    peer_times = {"fastest peer": peer_name, "its ms": f"{fastest * 1e3:.2f}"}
    if each_peer:
        peer_times = {f"{name} ms": f"{own * 1e3:.2f}" for name, own in zip(case.peers, others)}
    return {
        "case": case.name,
        "ms": f"{seconds * 1e3:.2f}",
        **peer_times,
        "speed-up": f"{fastest / seconds:.2f}×",
        "peak MB": f"{memory / 1e6:.0f}",
        "of the peer's": f"{memory / peer_memory:.2f}" if peer_memory else "–",
        "over the floor": f"{seconds / floor:.1f}×" if floor else "–",
    }


def with_backward(forward: Work, *inputs: Tensor) -> Work:
    """The forward pass, then the gradients for `inputs`, given a dense one for the output."""
    upstream = torch.randn_like(forward())

    def work() -> Tensor:
        output = forward()
        torch.autograd.grad(output, inputs, upstream, allow_unused=True)
        return output.detach()

    return work
