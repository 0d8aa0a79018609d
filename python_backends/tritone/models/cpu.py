"""How a stage's process uses the CPU."""

import ctypes

import torch

M_TOP_PAD, M_MMAP_THRESHOLD = -2, -3
OMP_PAUSE_SOFT = 1


def plan_threads(device: torch.device, threads: int | None) -> None:
    """On a CPU, every stage may use every core: one stream keeps only one stage busy at a time."""
    torch.set_num_threads(threads or (1 if device.type == "cuda" else torch.get_num_threads()))


def trim_heap() -> None:
    ctypes.CDLL(None).malloc_trim(0)


def settle_memory() -> None:
    """After loading: return its threads and temporaries to the system, and from then on reuse freed memory.

    While it has more threads than cores, even idle ones, OpenMP sleeps between any two products instead of spinning.
    By default glibc unmaps each large activation, so that every layer pays to fault its pages in again.
    """
    ctypes.CDLL("libgomp.so.1").omp_pause_resource_all(OMP_PAUSE_SOFT)  # the calling thread's team
    trim_heap()
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
    libc.mallopt(M_TOP_PAD, 64 << 20)
