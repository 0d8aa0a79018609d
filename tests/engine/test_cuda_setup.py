"""The parts of a CUDA start-up that can run without a GPU."""

import os
import subprocess
import sys
import sysconfig
from importlib.metadata import distribution
from pathlib import Path

import pytest

from tritone.engine.arguments import server_arguments
from tritone.engine.capacity import Capacity

COMPILE = """
import sys
from pathlib import Path
from tritone.engine.environment import prepare_environment

prepare_environment("cuda", Path(sys.argv[1]))
import torch
from sglang.kernels.jit.utils.arch import override_jit_cuda_arch
from sglang.kernels.ops.activation.activation import activation_module
from sglang.kernels.ops.attention.rope import _jit_fused_rope_module
from sglang.kernels.ops.kvcache.kvcache import _jit_kvcache_module
from sglang.kernels.ops.layernorm.norm import _jit_qknorm_module

with override_jit_cuda_arch(9, 0):
    _jit_fused_rope_module(True, 128, torch.bfloat16, torch.bfloat16)
    _jit_qknorm_module(128, torch.bfloat16)
    _jit_kvcache_module(2048, 2048, 32)
    activation_module(torch.bfloat16)
"""


@pytest.mark.slow
def test_the_installed_compiler_builds_sglangs_kernels_for_sm90(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CUDA_")}
    environment |= {
        "SGLANG_CACHE_DIR": str(tmp_path),
        "SGLANG_JIT_CACHE_DIR": str(tmp_path / "jit"),
        "PATH": f"{sysconfig.get_path('scripts')}:/usr/bin:/bin",
    }
    subprocess.run([sys.executable, "-c", COMPILE, tmp_path], env=environment, check=True)
    libraries = list(tmp_path.glob("jit/**/*.so"))
    assert len(libraries) == 4
    assert all(b"sm_90" in library.read_bytes() for library in libraries)
    (home,) = tmp_path.glob("cuda-home-*")
    assert (
        (home / "bin/nvcc").resolve().is_relative_to(Path(distribution("nvidia-cuda-nvcc").locate_file("")).resolve())
    )


@pytest.mark.parametrize(("card", "attention"), [((8, 9), "triton"), ((9, 0), "fa3"), ((10, 0), "triton")])
def test_sglang_accepts_the_cuda_arguments_and_nothing_is_left_to_grow(tmp_path, monkeypatch, card, attention):
    from sglang.srt.server_args import ServerArgs

    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: card)
    arguments = ServerArgs(**server_arguments(tmp_path, "cuda", Capacity(streams=48, kv_positions=20_000), graphs=True))
    assert (arguments.dtype, arguments.attention_backend) == ("bfloat16", attention)
    assert arguments.max_running_requests == arguments.cuda_graph_max_bs_decode == 48
    assert (arguments.max_total_tokens, arguments.context_length) == (20_000, 16_392)
    assert not arguments.disable_cuda_graph
    assert not arguments.disable_prefill_cuda_graph
    assert not arguments.disable_overlap_schedule
