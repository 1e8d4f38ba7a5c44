"""The C allocator's settings."""

import ctypes
import platform


def tune_allocator() -> None:
    """Keep freed memory: page faults on fresh tensors cost up to 3×. For commands only."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, -1)  # never
