"""Run NVIDIA's perf_analyzer against a running server's two models, and report first-chunk latency.

    .venv/bin/python scripts/perf_analyzer.py [--url HOST:GRPC_PORT] [--concurrency N] [--requests N]

perf_analyzer's own latency is that of a stream's last chunk. The first chunk's is in its export.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import typer
from uv import find_uv_bin

from tritone_client.bench.report import percentiles_ms

INPUTS = Path(__file__).parents[1] / "deploy/perf_analyzer/speech.json"


def install(folder: Path) -> Path:
    """The perf_analyzer in an old tritonclient wheel. The libraries it lacks are in nvidia-pytriton, renamed."""
    options = "--quiet", "--python", sys.executable, "--no-deps", "--target", folder
    subprocess.run([find_uv_bin(), "pip", "install", *options, "tritonclient==2.51.0"], check=True)
    libraries = Path(str(distribution("nvidia-pytriton").locate_file("nvidia_pytriton.libs")))
    for name, pattern in {"libb64.so.0d": "libb64-*", "libcudart.so.12": "libcudart-*"}.items():
        (folder / name).symlink_to(next(libraries.glob(pattern)))
    os.environ["LD_LIBRARY_PATH"] = str(folder)
    return folder / "bin/perf_analyzer"


def main(url: str = "localhost:8001", model: str = "speech", concurrency: int = 1, requests: int = 20) -> None:
    with tempfile.TemporaryDirectory() as name:
        binary = shutil.which("perf_analyzer") or install(Path(name))
        for target, mode in [(model, ["--streaming"]), (f"{model}_whole", [])]:
            export = Path(name, f"{target}.json")
            command = [binary, "-m", target, "-i", "grpc", "-u", url, "--async", *mode, "--input-data", INPUTS]
            command += ["--concurrency-range", str(concurrency), "--request-count", str(requests)]
            subprocess.run([*command, "--profile-export-file", export], check=True, stdout=sys.stderr)
            (experiment,) = json.loads(export.read_text())["experiments"]
            delays = [
                [(arrival - request["timestamp"]) / 1e9 for arrival in request["response_timestamps"]]
                for request in experiment["requests"]
            ]
            first, last = (percentiles_ms(times[index] for times in delays) for index in (0, -1))
            print(
                json.dumps({"model": target, "requests": len(delays), "first_chunk_ms": first, "last_chunk_ms": last})
            )


if __name__ == "__main__":
    typer.run(main)
