"""How a stage's process uses the CPU."""

import ctypes

import torch

M_TOP_PAD, M_MMAP_THRESHOLD = -2, -3


def plan_threads(device: torch.device, threads: int | None) -> None:
    """On a CPU, every stage may use every core: one stream keeps only one stage busy at a time."""
    torch.set_num_threads(threads or (1 if device.type == "cuda" else torch.get_num_threads()))


def trim_heap() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def settle_memory() -> None:
    """After loading: return its temporaries to the system, and from then on reuse freed memory.

    By default glibc unmaps each large activation, so that every layer pays to fault its pages in again.
    """
    trim_heap()
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
    libc.mallopt(M_TOP_PAD, 64 << 20)
