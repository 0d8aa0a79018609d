# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["qwen-tts==0.1.1", "torch==2.14.1", "torchaudio==2.11.0"]
# ///
"""Greedy speech from the official qwen-tts package, which needs an environment of its own.

    .venv/bin/uv run --script scripts/run_official_qwen.py CHECKPOINT CALLS.json RESULTS.npz

CALLS.json maps a name to keyword arguments of the checkpoint's generate_* method, with `frames` for a limit.
RESULTS.npz gets NAME.codes, NAME.audio and NAME.seconds; for a batch of texts, the codes and audio of the first.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from qwen_tts import Qwen3TTSModel
from safetensors import safe_open

METHODS = {
    "custom_voice": "generate_custom_voice",
    "voice_design": "generate_voice_design",
    "base": "generate_voice_clone",
}


def main(checkpoint: str, calls: str, results: str) -> None:
    wrapper = Qwen3TTSModel.from_pretrained(checkpoint, dtype=torch.float32)
    model, codec = wrapper.model, wrapper.model.speech_tokenizer.model
    for part, folder in [(model, checkpoint), (codec, f"{checkpoint}/speech_tokenizer")]:
        difference = part.state_dict().keys() ^ safe_open(f"{folder}/model.safetensors", "pt").keys()
        assert not difference, f"not the published format: {sorted(difference)[:5]}"
    # It decodes 300 frames at a time with too little context. A whole decode is what its codec computes.
    codec.decoder.chunked_decode = partial(codec.decoder.chunked_decode, chunk_size=10**9)

    generate, generated = model.generate, []

    def keep_codes(**arguments: Any) -> Any:
        generated[:] = output = generate(**arguments)
        return output

    model.generate = keep_codes
    arrays = {}
    for name, arguments in json.loads(Path(calls).read_text()).items():
        arguments["max_new_tokens"] = arguments.pop("frames") + 1  # its last token gives no frame
        began = time.perf_counter()
        (audio, *_), _ = getattr(wrapper, METHODS[model.tts_model_type])(
            **arguments, do_sample=False, subtalker_dosample=False
        )
        arrays[f"{name}.seconds"] = time.perf_counter() - began
        arrays[f"{name}.codes"] = codes = generated[0][0].numpy()
        arrays[f"{name}.audio"] = audio[-1920 * len(codes) :]  # its own cut of a reference can be a sample early
    np.savez(results, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
