"""Stage 2: rows in, chunks of frames out."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from tritone.engine.arguments import Capacity
from tritone.engine.engine import Engine
from tritone.engine.job import Job, Outcome
from tritone.models.cpu import plan_threads, settle_memory
from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.messages import FOR_DECODER, Abort, Ending, Frames, Opening, Start
from tritone.speech.pacing import HEARTBEAT_SECONDS, chunk_ends
from tritone.speech.preparation import frame_budget
from tritone.stages.triton import Gauge, Responder, message_input, stage_settings

Due = tuple["Stream", int, Outcome | None]  # a stream, how many rows it has, and its end if it has ended


class Stream:
    """The engine's listener for one request. It only queues: sending would hold up the scheduler."""

    def __init__(self, start: Start, max_frames: int, responder: Responder, post: Callable[[Due], None]) -> None:
        self.start, self.responder, self.post = start, responder, post
        self.job = Job(start.utterance.prompt, max_frames, listener=self)
        self.chunk_ends = chunk_ends(start.first_chunk_frames)
        self.chunk_end = next(self.chunk_ends)
        self.opening: Opening | None = Opening(start.utterance.primer, start.return_codes)
        self.rows_sent = 0
        self.began = self.last_sent = time.monotonic()

    def on_row(self, job: Job) -> None:
        if len(job.rows) == self.chunk_end < job.max_rows:
            self.chunk_end = next(self.chunk_ends)
            self.post((self, len(job.rows), None))

    def on_end(self, job: Job, outcome: Outcome) -> None:
        self.post((self, len(job.rows), outcome))

    def ending(self, outcome: Outcome) -> Ending:
        prompt, warnings = self.job.prompt, self.start.utterance.warnings
        info = {
            "finish_reason": outcome.reason,
            "seed": prompt.seed,
            "usage": {"prompt_tokens": len(prompt.rows), "cached_tokens": outcome.cached_rows},
            "engine_time_s": round(time.monotonic() - self.began, 4),
            "preemptions": outcome.preemptions,
        }
        return Ending(info | ({"warnings": warnings} if warnings else {}), outcome.error)


class DecoderStage:
    def initialize(self, arguments: Mapping[str, str]) -> None:
        settings = stage_settings(arguments)
        checkpoint = locate(settings.model)
        model = family_of(checkpoint).load_frame_model(checkpoint)
        device = model.weights.device
        capacity = Capacity(settings.streams_on(device.type), settings.kv_positions_on(device.type))
        plan_threads(device, settings.threads)
        self.engine = Engine(model, checkpoint.folder, capacity)
        settle_memory()
        self.streams: dict[str, Stream] = {}
        self.outbox: SimpleQueue[Due | None] = SimpleQueue()
        self.slots_used = Gauge(arguments, "slots_used", "Streams that hold a slot")
        self.waiting = Gauge(arguments, "streams_waiting", "Streams that wait for a slot")
        self.kv_used = Gauge(arguments, "kv_positions_used", "KV cache positions that streams hold")
        self.sender = Thread(target=self.send_until_closed, name="sender", daemon=True)
        self.sender.start()

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder = Responder(request)
            with responder.failing_alone():
                message = FOR_DECODER.decode(message_input(request))
                if isinstance(message, Abort):
                    if stream := self.streams.get(message.id):
                        self.engine.abort(stream.job)
                    responder.forward(message)
                else:
                    stream = Stream(message, frame_budget(message, self.engine.context), responder, self.outbox.put)
                    self.streams[message.id] = stream
                    self.engine.submit(stream.job)

    def send(self, stream: Stream, rows: int, outcome: Outcome | None) -> None:
        codes = self.engine.model.frames(stream.job.generated(stream.rows_sent, rows))
        message = Frames(stream.start.id, codes, stream.opening, stream.ending(outcome) if outcome else None)
        stream.opening, stream.rows_sent, stream.last_sent = None, rows, time.monotonic()
        if outcome:
            del self.streams[message.id]
        stream.responder.forward(message, final=outcome is not None)

    def send_until_closed(self) -> None:
        interval = HEARTBEAT_SECONDS / 4
        next_round = time.monotonic()
        while True:
            with suppress(Empty):
                if (due := self.outbox.get(timeout=interval)) is None:
                    return
                self.send(*due)
            if (now := time.monotonic()) >= next_round:
                next_round = now + interval
                self.send_heartbeats(now)
                self.report_load()

    def send_heartbeats(self, now: float) -> None:
        for stream in list(self.streams.values()):
            if now - stream.last_sent >= HEARTBEAT_SECONDS:
                self.send(stream, stream.rows_sent, None)

    def report_load(self) -> None:
        load = self.engine.load
        self.slots_used.set(load.running)
        self.waiting.set(load.waiting)
        self.kv_used.set(load.kv_positions)

    def finalize(self) -> None:
        self.engine.close()
        self.outbox.put(None)
        self.sender.join()
