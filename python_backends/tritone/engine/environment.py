"""What SGLang must find in the environment when it is imported."""

import os
import warnings
from pathlib import Path

from tritone.engine.cuda_toolkit import link_cuda_toolkit

CPU_PLATFORM = "tritone_cpu"


def cpu_platform() -> str | None:
    """The plug-in's entry point. It stays out of the way of other programs that use the same SGLang."""
    return "tritone.engine.cpu_platform.PortableCpu" if os.environ.get("SGLANG_PLATFORM") == CPU_PLATFORM else None


def prepare_environment(device_type: str, scratch: Path) -> None:
    os.environ.update(
        SGLANG_EXTERNAL_MODEL_PACKAGE="tritone.engine.sglang_models",
        # By default torch.distributed listens on every interface.
        SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE=(scratch / "store").as_uri(),
        SGLANG_HOST_IP="127.0.0.1",
        GLOO_SOCKET_IFNAME="lo",
        NCCL_SOCKET_IFNAME="lo",
    )
    # Admission reserves this many positions for each job. Its limit of minutes would admit one job at a time.
    os.environ.setdefault("SGLANG_CLIP_MAX_NEW_TOKENS_ESTIMATION", "128")
    if device_type == "cpu":
        os.environ["SGLANG_PLATFORM"] = CPU_PLATFORM
        warnings.filterwarnings("ignore", "Only CUDA|Triton is not supported", module="sglang")  # of unused kernels
        return
    # As SGLang's own launcher sets them.
    os.environ.update(CUDA_DEVICE_MAX_CONNECTIONS="8", NCCL_CUMEM_ENABLE="0", NCCL_NVLS_ENABLE="0")
    os.environ.setdefault("TRTLLM_ENABLE_PDL", "1")
    # It multiplies FP8 matrices, of which there are none here, yet would set up a compiler of its own at start.
    os.environ["SGLANG_ENABLE_JIT_DEEPGEMM"] = "0"
    if not os.environ.get("CUDA_HOME"):
        cache = Path(os.environ.get("SGLANG_CACHE_DIR", "~/.cache/sglang")).expanduser()
        os.environ["CUDA_HOME"] = str(link_cuda_toolkit(cache))
