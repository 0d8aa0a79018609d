"""A real `tritone serve`, and plain ways to call it."""

import json
import re
import subprocess
import sysconfig
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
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


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def request(text="This is it.", **fields):
    """Keywords that are not inputs of the ensemble are options."""
    fields = {name: value for name, value in fields.items() if value is not None}
    inputs = {name: fields.pop(name) for name in list(fields) if name in SpeechRequest.model_fields}
    return SpeechRequest(text=text, **inputs, options={"return_codes": True} | fields)


class Served:
    def __init__(self, process, ports):
        self.process = process
        self.grpc, self.http, self.metrics = (f"127.0.0.1:{ports[f'{s}_port']}" for s in ("grpc", "http", "metrics"))
        self.connection = Connection(self.grpc)

    def stream(self, *args, **fields):
        return self.connection.stream(request(*args, **fields))

    def speak(self, *args, **fields):
        return Speech(list(self.stream(*args, **fields)))

    def post(self, path, body):
        return urlopen(f"http://{self.http}/v2/models/{path}", json.dumps(body).encode())

    def gauges(self):
        lines = re.findall(r'^tritone_(\w+){model="speech_(\w+)"} (\S+)', self.metrics_text(), re.MULTILINE)
        return {f"{stage} {name}": float(value) for name, stage, value in lines}

    def metrics_text(self):
        return urlopen(f"http://{self.metrics}/metrics").read().decode()

    def wait_until_idle(self, seconds=5):
        assert len(self.gauges()) == 4
        wait_until(lambda: not any(self.gauges().values()), seconds)


@contextmanager
def serve(model, *flags):
    ports = free_ports()
    flags = [*flags, *(f"--{name.replace('_', '-')}={port}" for name, port in ports.items())]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([TRITONE, "serve", f"--model={model}", *flags], stdout=subprocess.PIPE, stderr=log)
        try:
            assert process.stdout.readline().startswith(b"Serving")
            served = Served(process, ports)
            with served.connection:
                yield served
        finally:
            process.terminate()
            process.communicate()
            log.seek(0)
            print(log.read())
