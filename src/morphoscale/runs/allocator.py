"""The C allocator's settings, for commands only. Page faults on fresh tensors cost up to 3×."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4


def tune_allocator() -> None:
    """Keep all freed memory."""
    _set({_MMAP_MAX: 0, _TRIM_THRESHOLD: -1})


def tune_allocator_for_tiles() -> None:
    """Keep what one tile frees for the next, but hand back the memory of whole images."""
    _set({_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 256 << 20})


def tune_allocator_for_volumes() -> None:
    """Hand back more: many finished tiles wait, and the holes between them would add a gigabyte."""
    _set({_MMAP_THRESHOLD: 6 << 20})


def _set(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
