"""The models that `tritone repository` writes, in somebody else's repository and with no Tritone launcher."""

import json
import os
import subprocess
import sysconfig
import venv
from pathlib import Path

import numpy as np
import psutil
import pytest
import tritonclient.grpc as triton

from tests.deploy.programs import ROOT, running
from tests.support.server import TRITONE, Served, wait_until
from tritone.server.binary import bundled_binary
from tritone.server.ports import SERVICES, accepts_connections, free_ports

FOREIGN_CONFIG = """
backend: "python"
instance_group [{ kind: KIND_CPU }]
input [{ name: "module" data_type: TYPE_STRING dims: [1] }]
output [{ name: "found" data_type: TYPE_BOOL dims: [1] }]
"""
FOREIGN_MODEL = """
from importlib.util import find_spec

import numpy as np
import triton_python_backend_utils as backend

class TritonPythonModel:
    def execute(self, requests):
        found = [find_spec(request.inputs()[0].as_numpy()[0].decode()) is not None for request in requests]
        return [backend.InferenceResponse([backend.Tensor("found", np.array([each]))]) for each in found]
"""


@pytest.fixture
def models(tmp_path):
    """A repository with one model, which tells what its Python can import."""
    (tmp_path / "models/foreign/1").mkdir(parents=True)
    (tmp_path / "models/foreign/config.pbtxt").write_text(FOREIGN_CONFIG)
    (tmp_path / "models/foreign/1/model.py").write_text(FOREIGN_MODEL)
    return tmp_path / "models"


@pytest.fixture
def stock(models, tmp_path):
    """A tritonserver whose own Python has numpy and nothing else."""
    venv.create(tmp_path / "python", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "python"}))
    for name in ("numpy", "numpy.libs"):
        (packages / name).symlink_to(Path(np.__file__).parents[1] / name)
    binary, ports = bundled_binary(tmp_path), free_ports()
    command = [*binary.command, f"--model-repository={models}", "--model-control-mode=explicit", "--load-model=foreign"]
    command += [f"--backend-config=python,shm-region-prefix-name=stock_{os.getpid()}_"]
    for service in SERVICES:
        command += [f"--{service}-address=127.0.0.1", f"--{service}-port={ports[f'{service}_port']}"]
    path = f"{tmp_path / 'python/bin'}:{os.defpath}"
    with running(command, env=binary.environment() | {"PATH": path, "TRITONE_MAX_STREAMS": "3"}) as process:
        wait_until(lambda: process.poll() or accepts_connections("127.0.0.1", ports["metrics_port"]), seconds=60)
        yield Served(process, ports | {"port": None}, None, None, "voice")
    assert process.returncode == 0
    assert not list(Path("/dev/shm").glob(f"stock_{os.getpid()}_*"))


def write(models, *flags, **options):
    return subprocess.run([TRITONE, "repository", models, *flags], capture_output=True, text=True, **options)


def test_load_reload_and_unload_beside_a_foreign_model(stock, models, checkpoints):
    def codes():
        body = {"text": "one", "options": '{"max_new_tokens": 3, "seed": 1, "return_codes": true}'}
        return json.loads(json.load(stock.post("voice_whole/generate", body))["info"])["codes"]

    def foreign_finds(module):
        return json.load(stock.post("foreign/generate", {"module": module}))["found"]

    def write_voice(*flags):
        folder = checkpoints("custom_voice-0b6").folder
        write(
            models,
            f"--model=voice={folder.name}",
            f"--grpc-address={stock.grpc}",
            *flags,
            cwd=folder.parent,
            check=True,
        )

    stubs = psutil.Process(stock.process.pid).children
    with triton.InferenceServerClient(stock.grpc) as control:
        (foreign_stub,) = stubs()
        write_voice("--kv-positions=700")
        control.load_model("voice")
        control.load_model("voice_whole")
        first, old_stubs = codes(), set(stubs())
        assert len(first) == 3
        assert (stock.gauges()["decoder kv_positions"], stock.gauges()["decoder slots"]) == (700, 3)

        # One stage, since a second decoder takes long to start. For a while, the old and the new share their metrics.
        write_voice("--kv-positions=700", "--max-waiting=1", "--replace")
        control.load_model("voice_codec")
        wait_until(lambda: len(old_stubs - set(stubs())) == 1, seconds=60)
        assert codes() == first
        wait_until(lambda: 'requests_total{finish_reason="length",model="voice_codec"} 2' in stock.metrics_text())

        control.unload_model("voice", unload_dependents=True)
        for loaded_by_name in ("voice_whole", "voice_codec"):
            control.unload_model(loaded_by_name)
        wait_until(lambda: stubs() == [foreign_stub], seconds=60)
    assert not stock.gauges().get("decoder kv_positions")
    assert foreign_finds("numpy") and not foreign_finds("tritone")


def test_the_repository_in_a_clone_needs_only_a_speech_checkpoint():
    assert {model.name.partition("_")[0] for model in (ROOT / "model_repository").iterdir()} == {"speech"}


def test_it_overwrites_nothing_unasked(models, checkpoints):
    done = write(models, f"--model=foreign={checkpoints('custom_voice-0b6').folder}")
    assert done.returncode == 1 and "already has foreign" in done.stderr
    assert [model.name for model in models.iterdir()] == ["foreign"]
    assert (models / "foreign/config.pbtxt").read_text() == FOREIGN_CONFIG
