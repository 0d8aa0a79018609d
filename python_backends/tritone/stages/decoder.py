"""Stage 2: rows in, chunks of frames out."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from tritone.engine.capacity import Capacity
from tritone.engine.engine import Engine
from tritone.engine.job import Outcome
from tritone.models.cpu import plan_threads, settle_memory
from tritone.models.device import serving_weights
from tritone.models.weights import TensorCopies, TensorFiles
from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.messages import FOR_DECODER, Abort, Answer, LoadWeights, Start
from tritone.speech.new_weights import read_new_weights
from tritone.speech.pacing import HEARTBEAT_SECONDS, ROUND_SECONDS
from tritone.stages.stream import Due, Stream
from tritone.stages.triton import (
    Metric,
    Responder,
    announce,
    close_metrics,
    file_name,
    message_input,
    reporting_failure,
    stage_settings,
)


class DecoderStage:
    @reporting_failure()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        self.settings = settings = stage_settings(arguments)
        self.checkpoint = checkpoint = locate(settings.model)
        family = family_of(checkpoint)
        if family.NOTICE:
            announce(family.NOTICE)
        # A trainer may well overwrite the checkpoint that the server started with.
        source = (TensorCopies if settings.weights_dir else TensorFiles)(checkpoint.folder)
        self.weights = serving_weights(source, settings.eager, int8=settings.quantize == "int8")
        model = family.build_frame_model(self.weights, checkpoint.config)
        self.capacity = Capacity.plan(settings, model)
        plan_threads(model.weights.device, settings.threads)
        self.engine = Engine(model, checkpoint.folder, self.capacity, graphs=not settings.eager)
        settle_memory()
        self.streams: dict[str, Stream] = {}
        self.outbox: SimpleQueue[Due | None] = SimpleQueue()
        self.weight_loader = ThreadPoolExecutor(1, "weights")
        self.slots_used = Metric(arguments, "slots_used", "Streams that hold a slot")
        self.waiting = Metric(arguments, "streams_waiting", "Streams that wait for a slot")
        self.kv_used = Metric(arguments, "kv_positions_used", "KV cache positions that streams hold")
        self.kv_size = Metric(arguments, "kv_positions", "The size of the KV cache")
        self.steps = Metric(arguments, "steps_total", "Forward passes")
        self.model_cpu = Metric(
            arguments, "model_cpu_seconds_total", "CPU time of the thread that runs the model, inside it"
        )
        self.scheduler_cpu = Metric(arguments, "scheduler_cpu_seconds_total", "CPU time of the scheduler's thread")
        self.kv_size.set(self.capacity.kv_positions)
        self.sender = Thread(target=self.send_until_closed, name="sender", daemon=True)
        self.sender.start()

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder = Responder(request)
            with responder.failing_alone():
                match message := FOR_DECODER.decode(message_input(request)):
                    case Start():
                        stream = Stream(message, self.engine.model, self.capacity.context, responder, self.outbox.put)
                        self.streams[message.id] = stream
                        self.engine.submit(stream.job)
                    case Abort():
                        if running := self.streams.get(message.id):
                            self.engine.abort(running.job)
                        responder.forward(message)
                    case LoadWeights():
                        self.weight_loader.submit(self.load_weights, message, responder)

    def load_weights(self, message: LoadWeights, responder: Responder) -> None:
        with responder.failing_alone():
            model, backbone = read_new_weights(
                self.checkpoint, self.weights, self.settings.weights_dir, file_name(message.path)
            )
            self.engine.replace_weights(model, backbone, message.version)
            del model, backbone
            settle_memory()
            responder.forward(Answer({"weight_version": message.version}))

    def send(self, stream: Stream, frames: int, outcome: Outcome | None) -> None:
        if outcome:
            del self.streams[stream.start.id]
        stream.send(frames, outcome)

    def send_until_closed(self) -> None:
        next_round = time.monotonic()
        while True:
            with suppress(Empty):
                if (due := self.outbox.get(timeout=ROUND_SECONDS)) is None:
                    return
                self.send(*due)
            if (now := time.monotonic()) >= next_round:
                next_round = now + ROUND_SECONDS
                self.send_heartbeats(now)
                self.report_load()

    def send_heartbeats(self, now: float) -> None:
        for stream in list(self.streams.values()):
            if now - stream.last_sent >= HEARTBEAT_SECONDS:
                stream.send(stream.frames_sent, None)

    def report_load(self) -> None:
        load = self.engine.load
        self.slots_used.set(load.running)
        self.waiting.set(load.waiting)
        self.kv_used.set(load.kv_positions)
        self.steps.set(self.engine.scheduler.forward_ct)
        self.model_cpu.set(self.engine.scheduler.stopwatch.seconds)
        self.scheduler_cpu.set(max(self.engine.cpu_seconds, self.scheduler_cpu.value))

    def finalize(self) -> None:
        self.engine.close()
        self.weight_loader.shutdown()
        self.outbox.put(None)
        self.sender.join()
        close_metrics(self)
