"""model_repository/ needs no Tritone launcher."""

import json
import subprocess
from pathlib import Path

from tests.support.server import Served, wait_until
from tritone.server.binary import bundled_binary
from tritone.server.server import SERVICES, accepts_connections, free_ports


def test_it_loads_as_it_is_and_unloads_cleanly(checkpoints, tmp_path):
    binary, ports = bundled_binary(tmp_path), free_ports()
    command = [*binary.command, f"--model-repository={Path(__file__).parents[2] / 'model_repository'}"]
    for service in SERVICES:
        command += [f"--{service}-address=127.0.0.1", f"--{service}-port={ports[f'{service}_port']}"]
    settings = {
        "TRITONE_MODEL": str(checkpoints("custom_voice-0b6").folder),
        "TRITONE_GRPC_ADDRESS": f"127.0.0.1:{ports['grpc_port']}",
    }
    shared_memory = set(Path("/dev/shm").iterdir())
    with subprocess.Popen(command, env=binary.environment() | settings) as process:
        try:
            wait_until(lambda: process.poll() or accepts_connections("127.0.0.1", ports["metrics_port"]), seconds=180)
            body = {"text": "one", "options": '{"max_new_tokens": 3}'}
            assert len(json.load(Served(process, ports).post("speech_whole/generate", body))["audio"]) == 3 * 1920
        finally:
            process.terminate()
    assert process.returncode == 0
    assert set(Path("/dev/shm").iterdir()) <= shared_memory
