"""Tritone beside a transformers loop, on a random Higgs checkpoint with the real widths and codec and fewer layers.

.venv/bin/python -m scripts.benchmark_higgs
"""

import tempfile
import time
from pathlib import Path

import torch

from scripts.benchmark_qwen import time_tritone, words
from tests.support.higgs_reference import Reference, reference_codec
from tests.support.server import serve
from tritone.synthetic.higgs import REAL, write_checkpoint

LAYERS, WORDS, FRAMES, FRAME_SECONDS = 8, 30, 75, 0.04


@torch.inference_mode()
def time_transformers(reference: Reference, folder: Path, streams: int, frames: int) -> float:
    """A batched greedy loop with a KV cache in fp32, then a whole decode. It skips the masking, which costs nothing."""
    began, table = time.perf_counter(), reference.table
    inputs, cache, rows = reference.body.embed_tokens(torch.randint(256, (streams, WORDS + 3))), None, []
    for _ in range(frames + 7):
        output = reference.body(inputs_embeds=inputs, past_key_values=cache, use_cache=True)
        rows.append((output.last_hidden_state[:, -1] @ table.flatten(0, 1).T).view(streams, 8, -1).argmax(2))
        inputs, cache = table[range(8), rows[-1]].sum(1, keepdim=True), output.past_key_values
    reference_codec(folder).decode(torch.stack(rows[7:], 2).clamp(max=1023))
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = write_checkpoint(Path(name), REAL | {"num_hidden_layers": LAYERS}).folder
        with serve(folder) as server:
            time_tritone(server, ["Warm up."], 3)
            ours = {n: time_tritone(server, [words(n + i, WORDS) for i in range(n)], FRAMES) for n in (1, 8)}
        reference = Reference(folder)
        time_transformers(reference, folder, 1, 3)
        for streams, (first, seconds, codes) in ours.items():
            speed = sum(map(len, codes)) * FRAME_SECONDS / seconds
            theirs = streams * FRAMES * FRAME_SECONDS / time_transformers(reference, folder, streams, FRAMES)
            print(f"{streams} streams: {speed:.3f} audio s/s against {theirs:.3f}, first audio {first:.2f} s")


if __name__ == "__main__":
    main()
