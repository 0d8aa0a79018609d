"""A real `tritone serve`, and plain ways to call it."""

import json
import re
import subprocess
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from tritone.server.server import free_ports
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
        return {key: value for chunk in self.chunks for key, value in chunk.info.items()}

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
    def __init__(self, process, ports, model="speech"):
        self.process, self.ports = process, ports
        self.grpc, self.http, self.metrics = (f"127.0.0.1:{ports[f'{s}_port']}" for s in ("grpc", "http", "metrics"))
        self.connection = Connection(self.grpc, model)

    def model(self, name):
        return Served(self.process, self.ports, name)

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

    def metrics_text(self):
        return urlopen(f"http://{self.metrics}/metrics").read().decode()

    def wait_until_idle(self, seconds=5):
        loads = "codec slots_used", "decoder slots_used", "decoder streams_waiting", "decoder kv_positions_used"
        wait_until(lambda: not any(itemgetter(*loads)(self.gauges())), seconds)


@contextmanager
def serve(model, *flags):
    ports = free_ports()
    flags = [*flags, *(f"--{name.replace('_', '-')}={port}" for name, port in ports.items())]
    with tempfile.TemporaryFile("a+") as log:
        process = subprocess.Popen([TRITONE, "serve", f"--model={model}", *flags], stdout=subprocess.PIPE, stderr=log)
        try:
            assert process.stdout.readline().startswith(b"Serving")
            served = Served(process, ports)
            log.seek(0)
            served.start_log = log.read()
            with served.connection:
                yield served
        finally:
            process.terminate()
            process.communicate()
            log.seek(0)
            print(log.read())
