"""What the gateway adds to a call to Triton. On a tiny checkpoint, whose own time is short and steady.

.venv/bin/python -m scripts.benchmark_gateway
"""

import http.client
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.gateway.support import SPEECH, Gateway, run_gateway
from tests.support.server import Served, serve
from tritone.synthetic.qwen3_tts import write_checkpoint

PROBES = 150
TEXT = "This is it."


class Comparison:
    def __init__(self, server: Served, gateway: Gateway) -> None:
        self.server, self.gateway = server, gateway
        self.fields = {"trim_silence": False, "seed": 1, "return_codes": False}

    def cpu_seconds(self) -> float:
        """The gateway's, from Linux's clock for a process. psutil counts only hundredths of a second."""
        return time.clock_gettime(~self.gateway.process.pid << 3 | 2)

    def first_audio(self) -> tuple[float, float]:
        """The two ways take turns, each with the thinnest client and an open connection."""
        connection = http.client.HTTPConnection(self.gateway.address)
        fields, direct, through = self.fields | {"max_new_tokens": 1}, [], []
        body = json.dumps(fields | {"input": TEXT, "response_format": "pcm"}).encode()
        for _ in range(PROBES):
            time.sleep(0.01)
            chunks, began = self.server.stream(TEXT, **fields), time.perf_counter()
            next(chunk for chunk in chunks if len(chunk.audio))
            direct.append(time.perf_counter() - began)
            list(chunks)

            time.sleep(0.01)
            began = time.perf_counter()
            connection.request("POST", SPEECH, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert response.read1() and response.status == 200
            through.append(time.perf_counter() - began)
            response.read()
        return statistics.median(direct), statistics.median(through)

    def speak(self, frames: int) -> Any:
        return self.gateway.speak(TEXT, **self.fields, max_new_tokens=frames, stream=True).raise_for_status()

    def cpu_per_audio_second(self, streams: int, frames: int) -> float:
        before = self.cpu_seconds()
        with ThreadPoolExecutor(streams) as pool:
            ids = list(pool.map(lambda _: self.speak(frames).headers["x-request-id"], range(max(streams, 4))))
        spent = self.cpu_seconds() - before
        return spent / sum(self.gateway.get(f"{SPEECH}/{id}").json()["seconds"] for id in ids)

    def report(self) -> None:
        direct, through = (1000 * seconds for seconds in self.first_audio())
        print(f"Median first audio: {direct:.2f} ms direct, {through:.2f} ms through, {through - direct:.2f} ms added")
        for streams, frames in ((1, 62), (16, 62), (8, 375)):
            cost = 1000 * self.cpu_per_audio_second(streams, frames)
            print(f"CPU per audio second of PCM, {streams} at once of {frames / 12.5:.0f} s each: {cost:.2f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = write_checkpoint(Path(name), "custom_voice", "0b6").folder
        with serve(folder, "--threads=1") as server, run_gateway(server.grpc, state_dir=server.state_dir) as gateway:
            Comparison(server, gateway).report()


if __name__ == "__main__":
    main()
