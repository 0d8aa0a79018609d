"""Tritone beside its CPU peers, on a random Qwen3-TTS checkpoint of the real 0.6B shape.

    .venv/bin/python -m scripts.benchmark_qwen [--qwentts "COMMAND"]...

COMMAND runs qwentts.cpp's qwen-tts with its --model and --codec, converted from a checkpoint of the same shape.
"""

import re
import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import typer

from tests.support.clips import clip
from tests.support.official import run_official
from tests.support.server import Served, serve
from tritone.synthetic.qwen3_tts import WORDS, write_checkpoint

FRAME_SECONDS = 0.08
VOICE = {"voice": "vivian", "language": "english"}


def words(start: int, count: int) -> str:
    """A token each. Texts begin differently, so that the prefix cache holds only the header."""
    return " ".join((WORDS.split() * 9)[start : start + count])


CASES = {
    "8 words, 25 frames": ([words(0, 8)], 25),
    "30 words, 50 frames": ([words(1, 30)], 50),
    "50 words, 100 frames": ([words(2, 50)], 100),
    "16 streams of 30 words, 50 frames": ([words(3 + index, 30) for index in range(16)], 50),
}
SINGLE = dict(list(CASES.items())[:3])


def memory_gb(server: Served) -> float:
    """Proportional set size: shared pages count once."""
    parent = psutil.Process(server.process.pid)
    return sum(process.memory_full_info().pss for process in [parent, *parent.children(recursive=True)]) / 1e9


def time_tritone(server: Served, texts: list[str], frames: int, **fields: Any) -> tuple[float, float, list[Any]]:
    """Seconds to the first stream's first audio and to the end of all, and each stream's codes."""

    def speak(text: str) -> tuple[float, Any]:
        arrivals = []
        for chunk in server.stream(text, do_sample=False, max_new_tokens=frames, **fields):
            arrivals += [time.perf_counter() - began] * bool(len(chunk.audio))
        return arrivals[0], chunk.info["codes"]

    began = time.perf_counter()
    with ThreadPoolExecutor(len(texts)) as pool:
        firsts, codes = zip(*pool.map(speak, texts), strict=True)
    return min(firsts), time.perf_counter() - began, list(codes)


def time_qwentts(command: str, text: str, frames: int) -> float:
    """By its own report, which leaves out loading."""
    flags = f"--speaker vivian --lang english --greedy --max-new {frames} -o /dev/null"
    log = subprocess.run(
        shlex.split(f"{command} {flags}"), input=text, capture_output=True, text=True, check=True
    ).stderr
    ((milliseconds, made),) = re.findall(r"Total ([\d.]+) ms \((\d+) frames", log)
    return float(milliseconds) / 1000 * frames / int(made)


def show(case: str, engine: str, seconds: float, note: str = "") -> None:
    texts, frames = CASES[case]
    print(f"{case:36}{engine:18}{len(texts) * frames * FRAME_SECONDS / seconds:6.3f} audio s/s  {note}", flush=True)


def compare_preset_voices(folder: Path, qwentts: list[str]) -> None:
    our_codes = {}
    for engine, flags, cases in [("Tritone", [], CASES), ("Tritone int8", ["--quantize=int8"], SINGLE)]:
        with serve(folder, *flags) as server:
            time_tritone(server, ["Warm up."], 3, **VOICE)
            for case, (texts, frames) in cases.items():
                first, seconds, our_codes[engine, case] = time_tritone(server, texts, frames, **VOICE)
                show(case, engine, seconds, f"first audio {first:.2f} s, {memory_gb(server):.2f} GB")
    calls = {
        case: {"text": texts, "frames": frames, "speaker": "vivian", "language": "english"}
        for case, (texts, frames) in ({"warm-up": (["Warm up."], 3)} | CASES).items()
    }
    official = run_official(folder, calls)
    for case in CASES:
        seconds, same = (
            float(official[f"{case}.seconds"]),
            official[f"{case}.codes"].tolist() == our_codes["Tritone", case][0],
        )
        show(case, "qwen-tts", seconds, f"first audio {seconds:.1f} s, {'same' if same else 'OTHER'} codes")
    for index, command in enumerate(qwentts, 1):
        for case, ((text,), frames) in SINGLE.items():
            show(case, f"qwentts.cpp {index}", time_qwentts(command, text, frames))


def time_cloning(folder: Path) -> None:
    with serve(folder) as server:
        time_tritone(server, ["Warm up."], 2, ref_audio=clip(1), ref_text="One.")
        for start, use in enumerate(["first", "second"]):
            first, _, _ = time_tritone(server, [words(start, 20)], 2, ref_audio=clip(10), ref_text=words(5, 25))
            print(f"A 10 s cloned voice, {use} use: first audio {first:.2f} s", flush=True)


def main(qwentts: list[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as name:
        compare_preset_voices(write_checkpoint(Path(name), "custom_voice", "0b6", tiny=False).folder, qwentts or [])
        time_cloning(write_checkpoint(Path(name), "base", "0b6", tiny=False).folder)


if __name__ == "__main__":
    typer.run(main)
