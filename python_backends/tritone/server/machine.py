"""What a machine must have to serve."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import torch

SHARED_MEMORY_MB = 256  # Triton's regions grow to fit the largest requests, and a container gets 64 by default


def findings() -> Iterator[tuple[str, str, bool]]:
    """A subject, what was found, and whether that will do."""
    if torch.cuda.is_available():
        free, total = torch.cuda.mem_get_info()
        card = f"{torch.cuda.get_device_name()}, {free / 1e9:.1f} of {total / 1e9:.1f} GB free"
        yield "Device", card, torch.cuda.is_bf16_supported(including_emulation=False)
        compiler = shutil.which("c++")
        yield "Compiler", compiler or "no c++ on the PATH", bool(compiler)
    elif any(Path("/dev").glob("nvidia[0-9]*")) and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        yield "Device", f"there is a GPU, but no working driver for CUDA {torch.version.cuda}", False
    else:
        yield "Device", f"CPU, {torch.get_num_threads()} threads", True
    free_mb = shutil.disk_usage("/dev/shm").free >> 20
    yield "Shared memory", f"{free_mb} MB free in /dev/shm; {SHARED_MEMORY_MB} needed", free_mb >= SHARED_MEMORY_MB
