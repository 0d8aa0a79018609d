"""sglang-omni's Higgs prompt builder, sampler and trace, loaded without the rest of its server."""

import importlib.util
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

from uv import find_uv_bin

PACKAGE = "sglang_omni.models.higgs_tts"
NOT_NEEDED = [
    "sglang.srt.layers.sampler",
    "sglang_omni.platforms",
    "sglang_omni.preprocessing.audio",
    "sglang_omni.preprocessing.base",
    "sglang_omni.preprocessing.resource_connector",
    "sglang_omni.utils.checkpoint",
    *(f"{PACKAGE}.{name}" for name in ("audio_codec", "npu_fallback", "reset_kernels")),
]


def load_sglang_omni(folder):
    install = "pip", "install", "--quiet", "--python", sys.executable, "--no-deps", "--target", folder
    subprocess.run([find_uv_bin(), *install, "sglang-omni==0.1.9"], check=True)
    from transformers import PreTrainedTokenizerFast  # noqa: F401  (patch.dict would unload it, and all it imports)

    modules = {}
    with patch.dict(sys.modules, {name: MagicMock() for name in NOT_NEEDED}):
        for name in ("utils", "text_tokenizer", "sampler", "rollout_trace"):
            spec = importlib.util.spec_from_file_location(
                f"{PACKAGE}.{name}", folder / PACKAGE.replace(".", "/") / f"{name}.py"
            )
            modules[name] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(modules[name])
    return SimpleNamespace(**modules)
