"""Tuning of the C allocator. The setting is process-wide, so only the command line and training apply it."""

import ctypes
import platform

# Parameter numbers from glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_MMAP_MAX = -4


def configure_malloc(keep_large_blocks: bool) -> None:
    """Make glibc reuse freed blocks. Page faults on new activations otherwise take up to half of a step on a CPU.

    Args:
        keep_large_blocks: Also keep blocks over 32 MB. Prediction on whole volumes needs less memory without it.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    if keep_large_blocks:
        mallopt(M_MMAP_MAX, 0)
    else:
        mallopt(M_MMAP_THRESHOLD, 2**25)
