"""Each feature through each interface that has it, against plain gRPC. The models are tiny, which is hardest on those.

.venv/bin/python -m scripts.benchmark_interfaces [--feature NAME]...
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import openai
import tritonclient.grpc as grpcclient
import tritonclient.http as httpclient
import typer

from tests.ensemble.test_interfaces import inputs
from tests.gateway.support import SPEECH, Gateway
from tests.support.checkpoints import write_named
from tests.support.clips import audio_file, clip, data_uri, voiced
from tests.support.server import TRITONE, Served, serve
from tritone.synthetic.video import write_wan
from tritone_client.bench.texts import sentences
from tritone_client.request import INPUTS, SpeechRequest
from tritone_client.video_request import VideoRequest

Calls = dict[str, Callable[[], object]]  # by interface
INTERFACES = "gRPC", "Triton HTTP", "Gateway", "Client", "Command"
MODELS = {"speech": "custom_voice-0b6", "clone": "base-0b6", "design": "voice_design-1b7", "higgs": "higgs"}
TEXTS = sentences(seed=3)
FRAMES = 12  # of each sentence
FIXED = {"seed": 1, "top_k": 5}


def command(*arguments: object) -> Callable[[], object]:
    return partial(subprocess.run, [TRITONE, *map(str, arguments)], check=True, capture_output=True)


class Features:
    """A method takes the size, 1 or 10, and returns the same job through each interface."""

    def __init__(self, server: Served, folder: Path) -> None:
        self.server, self.folder, self.gateway = server, folder, Gateway(server.gateway)
        self.served = {name: server.model(name) for name in (*MODELS, "video")}
        self.clients = {name: served.client() for name, served in self.served.items()}
        self.http = httpclient.InferenceServerClient(server.http)

    def speech(self, size: int, model: str = "speech", format: str = "wav", **fields: Any) -> Calls:
        """Triton and the client return PCM in every format."""
        text, fields = " ".join(TEXTS[:size]), FIXED | {"max_new_tokens": FRAMES * size} | fields
        request = SpeechRequest.of(text, **fields)
        options = json.dumps({name: value for name, value in fields.items() if name not in INPUTS})
        flags = [f"--url={self.server.grpc}/{model}", f"--options={options}", "-o", self.folder / f"a.{format}"]
        (clip_file := self.folder / "clip.wav").write_bytes(request.ref_audio or b"")
        for name in INPUTS & fields.keys():
            flags += [f"--{name.replace('_', '-')}", clip_file if name == "ref_audio" else fields[name]]
        body = {"response_format": format, "stream_format": "sse" if "return_logprob" in fields else None} | fields
        return {
            "gRPC": lambda: list(self.served[model].connection.stream(request)),
            "Triton HTTP": lambda: self.http.infer(f"{model}_whole", inputs(httpclient, **request.tensors())),
            "Gateway": lambda: self.gateway.speak(text, model=model, **body).raise_for_status(),
            "Client": partial(self.clients[model].speak, text, **fields),
            "Command": command("speak", text, *flags),
        }

    def long_text(self, size: int) -> Calls:
        return self.speech(3 * size, split_granularity="sentence", max_new_tokens=FRAMES)

    def live_text(self, size: int) -> Calls:
        """Word by word, with no pauses. The gateway's is its WebSocket."""
        words = [f"{word} " for word in " ".join(TEXTS[:size]).split()]
        fields = FIXED | {"max_new_tokens": FRAMES * size}
        triton, results = grpcclient.InferenceServerClient(self.server.grpc), SimpleQueue()
        triton.start_stream(lambda result, error: results.put(error or result))

        def ask(text: str, **options: Any) -> None:
            triton.async_stream_infer("speech", inputs(grpcclient, text=text, options=json.dumps(options)))

        def by_grpc() -> None:
            infos = (json.loads(result.as_numpy("info")[0]) for result in iter(results.get, None))
            ask("", live=True, **fields)
            stream_id = next(infos)["id"]
            for word in words:
                ask(word, action="append", id=stream_id)
            ask("", action="close", id=stream_id)
            next(info for info in infos if "finish_reason" in info)

        def by_socket() -> None:
            with self.gateway.socket() as socket:
                texts = ({"type": "input.text", "text": word} for word in words)
                for message in {"type": "session.config"} | fields, *texts, {"type": "input.done"}:
                    socket.send(json.dumps(message))
                ending = next(frame for frame in socket if isinstance(frame, str) and "session.done" in frame)
                assert json.loads(ending)["seconds"]

        return {"gRPC": by_grpc, "Gateway": by_socket, "Client": partial(self.clients["speech"].speak, words, **fields)}

    def new_voice(self, size: int) -> Calls:
        """Storing a 3 s clip and speaking in it, against one request with ref_audio. No clip comes twice."""
        samples, marks, file = voiced(3 * size, rate=44_100), itertools.count(), self.folder / "voice.wav"
        saved, fields = audio_file(samples, 44_100), FIXED | {"max_new_tokens": FRAMES}

        def new_clip() -> bytes:
            return saved[:-2] + next(marks).to_bytes(2, "little")

        def by_gateway() -> None:
            self.gateway.upload("timed", new_clip()).raise_for_status()
            self.gateway.speak(TEXTS[0], model="clone", voice="timed", **fields).raise_for_status()

        def by_command() -> None:
            file.write_bytes(new_clip())
            command("voices", "add", "timed", file, f"--state-dir={self.server.state_dir}")()
            flags = f"--url={self.server.grpc}/clone", "--voice=timed", f"--options={json.dumps(fields)}"
            command("speak", TEXTS[0], *flags, "-o", self.folder / "a.wav")()

        def by_grpc() -> object:
            request = SpeechRequest.of(TEXTS[0], ref_audio=new_clip(), **fields)
            return list(self.served["clone"].connection.stream(request))

        return {"gRPC": by_grpc, "Gateway": by_gateway, "Command": by_command}

    def batch(self, size: int) -> Calls:
        texts, fields = TEXTS[: 3 * size], FIXED | {"max_new_tokens": FRAMES, "priority": "batch"}
        (lines := self.folder / "lines.txt").write_text("\n".join(texts))

        def together(speak: Callable[[str], object]) -> object:
            with ThreadPoolExecutor(len(texts)) as pool:
                return list(pool.map(speak, texts))

        def by_gateway() -> None:
            body = fields | {"items": [{"input": text} for text in texts]}
            assert not self.gateway.post(f"{SPEECH}/batch", json=body).json()["failed"]

        def by_command() -> None:  # into a new folder, or it would find them done
            flags = f"--url={self.server.grpc}", f"--options={json.dumps(fields)}", f"--streams={len(texts)}"
            command("speak", f"--file={lines}", *flags, "-o", tempfile.mkdtemp(dir=self.folder))()

        stream = self.server.connection.stream
        return {
            "gRPC": partial(together, lambda text: list(stream(SpeechRequest.of(text, **fields)))),
            "Gateway": by_gateway,
            "Client": partial(together, partial(self.clients["speech"].speak, **fields)),
            "Command": by_command,
        }

    def video(self, size: int, polled: bool = False) -> Calls:
        options = {"width": 128, "height": 96, "num_frames": 12 * size + 1, "num_inference_steps": 8, "seed": 1}
        prompt, sdk = TEXTS[0], openai.OpenAI(base_url=f"{self.gateway.base_url}/v1", api_key="none").videos
        request, body = VideoRequest.of(prompt, **options), {"prompt": prompt} | options
        calls: Calls = {"gRPC": lambda: list(self.served["video"].connection.outputs(request))}
        if polled:
            create = partial(sdk.create_and_poll, prompt=prompt, extra_body=options)
            return calls | {"Gateway": lambda: sdk.download_content(create().id).read()}
        flags = f"--url={self.server.grpc}", f"--options={json.dumps(options)}", "-o", self.folder / "a.mp4"
        return calls | {
            "Gateway": lambda: self.gateway.post("/v1/videos/sync", json=body).raise_for_status(),
            "Client": partial(self.clients["video"].video, prompt, **options),
            "Command": command("video", prompt, *flags),
        }

    def by_name(self) -> dict[str, Callable[[int], Calls]]:
        speech = self.speech
        return {
            "Preset voice": speech,
            "Cloning": partial(speech, model="clone", ref_audio=data_uri(clip(10)), ref_text="This is what it says."),
            "Design": partial(speech, model="design", instructions="A low, calm voice."),
            "Higgs": partial(speech, model="higgs"),
            "Rollout": partial(speech, model="higgs", return_omni_rollout=True, return_logprob=True),
            "Long text": self.long_text,
            "Live text": self.live_text,
            "Speed and rate": partial(speech, speed=1.3, sample_rate=44_100),
            **{format: partial(speech, format=format) for format in ("pcm", "flac", "mp3", "aac", "opus")},
            "mulaw": partial(speech, format="mulaw", sample_rate=8000),
            "New voice": self.new_voice,
            "Batch": self.batch,
            "Video": self.video,
            "Video, polled": partial(self.video, polled=True),
        }


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def cells(calls: Calls, rounds: int) -> dict[str, str]:
    """Each interface runs right after plain gRPC, since a host's speed drifts. A command's cost is fixed, so in ms."""
    plain = calls.pop("gRPC")
    plain()  # so that all find the prompt and the voice in the caches
    pairs = {name: [(seconds(plain), seconds(call)) for _ in range(rounds)] for name, call in calls.items()}
    found = {"gRPC": f"{statistics.median(base for runs in pairs.values() for base, _ in runs):.2f}"}
    for name, runs in pairs.items():
        extra, share = (statistics.median(row) for row in zip(*((b - a, b / a - 1) for a, b in runs), strict=True))
        found[name] = f"{1000 * extra:+.0f} ms" if name == "Command" else f"{share:+.0%}"
    return found


def main(small_rounds: int = 7, large_rounds: int = 3, feature: list[str] | None = None) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = [f"--model={model}={write_named(folder / model, kind).folder}" for model, kind in MODELS.items()]
        video, began = write_wan(folder / "video"), time.perf_counter()
        with serve(video, *models, "--threads=1", "--max-streams=48") as server:
            print(f"Start of five models: {time.perf_counter() - began:.0f} s")
            script = partial(subprocess.run, [sys.executable, "-c", "import tritonclient.grpc"], check=True)
            print(f"Importing tritonclient alone: {1000 * statistics.median(seconds(script) for _ in range(7)):.0f} ms")
            features = Features(server, folder).by_name()
            for title in feature or features:
                small, large = cells(features[title](1), small_rounds), cells(features[title](10), large_rounds)
                row = (f"{small[way]}, {large[way]}" if way in small else "" for way in INTERFACES)
                print(f"| {title} | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
