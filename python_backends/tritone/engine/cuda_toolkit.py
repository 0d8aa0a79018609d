"""SGLang compiles kernels at start-up. pip installs a compiler, but not in the layout that the builds expect."""

import shutil
import zlib
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import psutil


def link_cuda_toolkit(cache: Path) -> Path:
    """Returns a CUDA_HOME. Its path is stable, so that compiled kernels stay cached."""
    for tool in ("c++", "ninja"):
        if not shutil.which(tool):
            raise RuntimeError(f"SGLang compiles its CUDA kernels at start-up and needs {tool} on the PATH")
    wheels = Path(str(distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13")))
    home = cache / f"cuda-home-{zlib.crc32(bytes(wheels)):08x}"
    links = {name: wheels / name for name in ("bin", "include", "nvvm")}
    links["lib64/libcudart.so"] = wheels / "lib/libcudart.so.13"
    # FlashInfer also links the driver. torch has loaded it, if the machine has one.
    for mapping in psutil.Process().memory_maps():
        if Path(mapping.path).name.startswith("libcuda.so"):
            links["lib64/stubs/libcuda.so"] = Path(mapping.path)
    for name, target in links.items():
        link = home / name
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():
            link.unlink(missing_ok=True)  # a driver update leaves it dangling
        with suppress(FileExistsError):
            link.symlink_to(target)
    return home
