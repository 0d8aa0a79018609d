"""A real `tritone serve`, and plain ways to call it."""

import json
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import psutil

from tritone.server.ports import free_ports
from tritone_client import speech
from tritone_client.client import Client
from tritone_client.connection import Connection
from tritone_client.request import SpeechRequest

TRITONE = Path(sysconfig.get_path("scripts"), "tritone")
FRAME = 1920


@dataclass
class Speech:
    chunks: list

    @property
    def audio(self):
        return np.concatenate([chunk.audio for chunk in self.chunks])

    @property
    def info(self):
        return speech.Speech.joined(self.chunks).info

    @property
    def codes(self):
        return self.info["codes"]

    @property
    def trace(self):
        (stream,) = self.info["omni_rollout"]["action_streams"]
        return stream


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def request(text="This is it.", **fields):
    """Keywords that are not inputs of the ensemble are options."""
    fields = {name: value for name, value in fields.items() if value is not None}
    inputs = {name: fields.pop(name) for name in list(fields) if name in SpeechRequest.model_fields}
    return SpeechRequest(text=text, **inputs, options={"return_codes": True, "trim_silence": False} | fields)


class Served:
    def __init__(self, process, ports, state_dir, log, model="speech"):
        self.process, self.ports, self.state_dir, self.log_file = process, ports, state_dir, log
        self.gateway = f"127.0.0.1:{ports['port']}"
        self.grpc, self.http, self.metrics = (f"127.0.0.1:{ports[f'{s}_port']}" for s in ("grpc", "http", "metrics"))
        self.connection = Connection(self.grpc, model)

    def model(self, name):
        return Served(self.process, self.ports, self.state_dir, self.log_file, name)

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def stream(self, *args, **fields):
        return self.connection.stream(request(*args, **fields))

    def speak(self, *args, **fields):
        return Speech(list(self.stream(*args, **fields)))

    def speak_together(self, requests):
        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(lambda fields: self.speak(**fields), requests))

    def post(self, path, body):
        return urlopen(f"http://{self.http}/v2/models/{path}", json.dumps(body).encode())

    def gauges(self):
        pattern = rf'^tritone_(\w+){{model="{self.connection.model}_(\w+)"}} (\S+)'
        lines = re.findall(pattern, self.metrics_text(), re.MULTILINE)
        return {f"{stage} {name}": float(value) for name, stage, value in lines}

    def total(self, name, **labels):
        """Summed over this model's stages. It is a quarter of a second behind."""
        series = re.findall(rf"^tritone_{name}{{(.*)}} (\S+)", self.metrics_text(), re.MULTILINE)
        wanted = [f'model="{self.connection.model}_', *(f'{key}="{value}"' for key, value in labels.items())]
        return sum(float(value) for found, value in series if all(label in found for label in wanted))

    def settled_total(self, name, **labels):
        wait_until(lambda: not self.connection.describe().open_requests)
        time.sleep(0.6)
        return self.total(name, **labels)

    def client(self):
        return Client(self.grpc, self.connection.model)

    def metrics_text(self):
        return urlopen(f"http://{self.metrics}/metrics").read().decode()

    def wait_until_idle(self, seconds=10):
        loads = "codec slots_used", "decoder slots_used", "decoder streams_waiting", "decoder kv_positions_used"
        loads += "codec requests_open", "decoder batch_size"
        wait_until(lambda: not any(itemgetter(*loads)(self.gauges())), seconds)


def stubs(supervisor_pid):
    """The stages' processes, by model."""
    found = {}
    for process in psutil.Process(supervisor_pid).children(recursive=True):
        with suppress(psutil.Error):
            if process.name().startswith("triton_python") and len(command := process.cmdline()) > 1:
                found.setdefault(Path(command[1]).parents[1].name, process)
    return found


def server_ports():
    ports = free_ports()
    return ports | {"port": next(port for port in free_ports().values() if port not in ports.values())}


def port_flags(ports):
    return [f"--{name.replace('_', '-')}={port}" for name, port in ports.items()]


@contextmanager
def serve(model, *flags):
    ports = server_ports()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("a") as log:
        state_dir = Path(folder, "state")
        command = [TRITONE, "serve", f"--model={model}", f"--state-dir={state_dir}", *flags, *port_flags(ports)]
        command = ["env", "--default-signal=INT", *command]  # a shell has what it runs in the background ignore it
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        served = Served(process, ports, state_dir, Path(log.name))
        try:
            assert process.stdout.readline().startswith(b"Serving"), served.log
            served.log_of_start = served.log
            with served.connection:
                yield served
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
            print(
                *[line for line in served.log.splitlines() if not line.startswith("{")][-60:], sep="\n", file=sys.stderr
            )
