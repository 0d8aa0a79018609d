"""Calls the official qwen-tts package, in its own environment."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from uv import find_uv_bin

SCRIPT = Path(__file__).parents[2] / "scripts/run_official_qwen.py"


def run_official(checkpoint, calls):
    with tempfile.TemporaryDirectory() as folder:
        request, results = Path(folder, "calls.json"), Path(folder, "results.npz")
        request.write_text(json.dumps(calls))
        subprocess.run([find_uv_bin(), "run", "--script", SCRIPT, checkpoint, request, results], check=True)
        return dict(np.load(results))
