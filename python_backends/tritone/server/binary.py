"""Finding tritonserver, and what it needs to run stages from this Python environment."""

import os
import sys
import sysconfig
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np

from tritone.server.errors import ServerError


@dataclass(frozen=True)
class Binary:
    command: list[str]
    library_folders: list[str] = field(default_factory=list)

    def environment(self) -> dict[str, str]:
        for path in (sys.prefix, sys.base_prefix, __file__, tempfile.gettempdir()):
            if not path.isascii():  # the stub would abort, and say nothing of why
                raise ServerError(f"Triton's Python backend cannot run from {path}, because the path is not ASCII")

        def in_front(variable: str, folders: list[str]) -> str:
            return os.pathsep.join(filter(None, [*folders, os.environ.get(variable)]))

        return os.environ | {
            # The Python backend finds its environment through the PATH.
            "PATH": in_front("PATH", [sysconfig.get_path("scripts")]),
            "LD_LIBRARY_PATH": in_front("LD_LIBRARY_PATH", self.library_folders),
        }


def bundled_binary(scratch: Path) -> Binary:
    """The tritonserver in NVIDIA's nvidia-pytriton wheel."""
    try:
        wheel = distribution("nvidia-pytriton")
    except PackageNotFoundError:
        raise ServerError("there is no tritonserver: install Tritone's [triton] extra or pass --tritonserver") from None
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        raise ServerError(
            "the bundled tritonserver corrupts tensors under numpy 2: install numpy<2 or pass --tritonserver"
        )
    python_folder, python = sysconfig.get_config_var("LIBDIR"), f"libpython{sysconfig.get_python_version()}.so.1.0"
    if not Path(python_folder, python).exists():
        raise ServerError(f"Triton's Python backend needs {python}, which is not in {python_folder}")
    root = Path(str(wheel.locate_file("pytriton/tritonserver")))
    # The wheel keeps a stub for each Python apart from the backend, which looks for one beside itself.
    stub = root / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
    backend = scratch / "backends/python"
    backend.mkdir(parents=True)
    for file in [*(root / "backends/python").iterdir(), stub]:
        (backend / file.name).symlink_to(file)
    libraries = [python_folder, str(wheel.locate_file("nvidia_pytriton.libs"))]
    return Binary([str(root / "bin/tritonserver"), f"--backend-directory={backend.parent}"], libraries)
