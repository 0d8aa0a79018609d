"""Tritone beside the official qwen-tts: one stream, on a random checkpoint of the real 0.6B shape.

.venv/bin/python -m scripts.benchmark_official
"""

import tempfile
import time
from pathlib import Path

import psutil

from tests.support.official import run_official
from tests.support.server import Served, serve
from tritone.synthetic.qwen3_tts import WORDS, write_checkpoint

FRAME_SECONDS = 0.08
# Each word is one token. The texts begin differently, so that the prefix cache holds only the header.
CASES = {
    f"{words} words, {frames} frames": {"text": " ".join((WORDS.split() * 9)[start : start + words]), "frames": frames}
    for start, (words, frames) in enumerate([(8, 25), (30, 50), (60, 150)])
}
WARM_UP = {"text": "Warm up.", "frames": 3}


def memory_gb(server: Served) -> float:
    """Proportional set size: shared pages count once."""
    parent = psutil.Process(server.process.pid)
    return sum(process.memory_full_info().pss for process in [parent, *parent.children(recursive=True)]) / 1e9


def time_tritone(server: Served, text: str, frames: int) -> tuple[float, float, list[list[int]]]:
    began, arrivals = time.perf_counter(), []
    for chunk in server.stream(text, voice="vivian", language="english", do_sample=False, max_new_tokens=frames):
        if len(chunk.audio):
            arrivals.append(time.perf_counter() - began)
    return arrivals[0], arrivals[-1], chunk.info["codes"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = write_checkpoint(Path(name), "custom_voice", "0b6", tiny=False).folder
        with serve(folder) as server:
            time_tritone(server, **WARM_UP)
            ours = {name: time_tritone(server, **case) for name, case in CASES.items()}
            memory = memory_gb(server)
        calls = {
            name: case | {"speaker": "vivian", "language": "english"} for name, case in ({"": WARM_UP} | CASES).items()
        }
        official = run_official(folder, calls)

    print(
        "| Case | Tritone, audio s/s | Official | Ratio | First audio, s | Official | Same codes |\n" + "|---" * 7 + "|"
    )
    for name, (first, total, codes) in ours.items():
        theirs, their_codes = float(official[f"{name}.seconds"]), official[f"{name}.codes"].tolist()
        speed, their_speed = len(codes) * FRAME_SECONDS / total, len(their_codes) * FRAME_SECONDS / theirs
        cells = f"{speed:.2f} | {their_speed:.2f} | {speed / their_speed:.1f}× | {first:.2f} | {theirs:.1f}"
        print(f"| {name} | {cells} | {'yes' if codes == their_codes else 'NO'} |")
    print(f"\nMemory of all Tritone's processes: {memory:.1f} GB")


if __name__ == "__main__":
    main()
