"""Sharing a CPU between stages that each want all of it."""

import fcntl
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch


class Turn:
    """Stages compute one at a time, each on every core.

    Thread teams that overlap wait on members that the other team has pushed off its core, and both crawl.
    """

    def __init__(self, lock_file: Path) -> None:
        self.file = lock_file.open("a")

    def __enter__(self) -> None:
        fcntl.flock(self.file, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self.file, fcntl.LOCK_UN)


def plan_cores(device: torch.device, threads: int | None, lock_file: Path) -> AbstractContextManager[Any]:
    """Set this process's thread count, and return what to hold while computing."""
    if device.type == "cuda":
        torch.set_num_threads(1)
        return nullcontext()
    torch.set_num_threads(threads or torch.get_num_threads())
    return Turn(lock_file)
