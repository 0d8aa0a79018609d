"""Stage 3: frames in, PCM out."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

import triton_python_backend_utils as backend

from tritone.models.cpu import plan_threads, settle_memory
from tritone.models.device import serving_device
from tritone.models.graphs import cuda_graph_capture
from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.messages import FOR_CODEC, Abort, CodecMessage
from tritone.speech.pacing import ROUND_SECONDS
from tritone.speech.playback import Playback
from tritone.speech.vocoder import Vocoder
from tritone.stages.triton import (
    Metric,
    Responder,
    close_metrics,
    ensemble_name,
    message_input,
    message_tensor,
    reporting_failure,
    stage_settings,
)


class CodecStage:
    @reporting_failure()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        settings, device = stage_settings(arguments), serving_device()
        checkpoint = locate(settings.model)
        codec = family_of(checkpoint).load_codec(checkpoint, settings.streams_on(device.type) + 1)
        plan_threads(device, settings.threads)
        self.vocoder = Vocoder(codec, cuda_graph_capture() if device.type == "cuda" and not settings.eager else None)
        self.vocoder.warm_up()
        settle_memory()
        self.decoder_name = f"{ensemble_name(arguments)}_decoder"
        self.aborts = ThreadPoolExecutor(1, "aborts")
        self.playback = Playback(self.vocoder, lambda stream_id: self.aborts.submit(self.abort_decoder, stream_id))
        self.inbox: SimpleQueue[tuple[CodecMessage, Responder] | None] = SimpleQueue()
        self.slots_used = Metric(arguments, "slots_used", "Streams that hold a slot")
        self.model_cpu = Metric(
            arguments, "model_cpu_seconds_total", "CPU time of the thread that runs the model, inside it"
        )
        self.worker = Thread(target=self.work_until_closed, name="codec", daemon=True)
        self.worker.start()

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder = Responder(request)
            with responder.failing_alone():
                self.inbox.put((FOR_CODEC.decode(message_input(request)), responder))

    def work_until_closed(self) -> None:
        next_round = time.monotonic()
        while True:
            with suppress(Empty):
                # Take all that has arrived before decoding, so that it shares a call.
                block = not self.vocoder.has_work
                while item := self.inbox.get(block, ROUND_SECONDS):
                    self.playback.receive(*item)
                    block = False
                return
            if self.vocoder.has_work:
                self.vocoder.step()
            if (now := time.monotonic()) >= next_round:
                next_round = now + ROUND_SECONDS
                self.playback.expire()
                self.slots_used.set(self.vocoder.slots_in_use)
                self.model_cpu.set(self.vocoder.stopwatch.seconds)

    def abort_decoder(self, stream_id: str) -> None:
        """Triton shows a cancellation only to the last stage, so this one tells the decoder."""
        request = backend.InferenceRequest(
            model_name=self.decoder_name, inputs=[message_tensor(Abort(stream_id))], requested_output_names=["message"]
        )
        list(request.exec(decoupled=True))

    def finalize(self) -> None:
        self.inbox.put(None)
        self.worker.join()
        self.aborts.shutdown()
        close_metrics(self)
