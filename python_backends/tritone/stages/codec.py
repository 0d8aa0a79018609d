"""Stage 3: frames in, PCM out."""

import time
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from tritone.models.cpu import plan_threads, settle_memory
from tritone.models.graphs import cuda_graph_capture
from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.messages import FOR_CODEC, Abort, Answer, CodecMessage, Describe, Frames
from tritone.speech.outlet import NO_AUDIO
from tritone.speech.pacing import ROUND_SECONDS
from tritone.speech.playback import Playback
from tritone.speech.vocoder import Vocoder
from tritone.stages.admission import check_room
from tritone.stages.codec_metrics import CodecMetrics
from tritone.stages.device import claim_device
from tritone.stages.exchange import Neighbours, Responder, message_input, message_tensor
from tritone.stages.heap import Heap
from tritone.stages.metrics import close_metrics
from tritone.stages.stub import initializing, stage_settings, start_worker
from tritone_client.errors import TritoneError


class CodecStage:
    @initializing()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        settings = stage_settings(arguments)
        device, checkpoint = claim_device(settings), locate(settings.model)
        codec = family_of(checkpoint).load_codec(checkpoint, settings.streams_on(device.type) + 1)
        plan_threads(device, settings.threads)
        self.vocoder = Vocoder(codec, cuda_graph_capture() if device.type == "cuda" and not settings.eager else None)
        self.vocoder.warm_up()
        settle_memory()
        self.open_limit, self.neighbours = settings.open_limit(device.type), Neighbours(arguments)
        self.metrics = CodecMetrics(arguments)
        self.playback = Playback(self.vocoder, self.abort_decoder, self.metrics.record)
        self.inbox: SimpleQueue[tuple[CodecMessage, Responder] | None] = SimpleQueue()
        self.worker = start_worker(self.work_until_closed, "codec")

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder = Responder(request)
            with responder.failing_alone():
                self.inbox.put((FOR_CODEC.decode(message_input(request)), responder))

    def work_until_closed(self) -> None:
        next_round, heap = time.monotonic(), Heap()
        while True:
            with suppress(Empty):
                # Take all that has arrived before decoding, so that it shares a call.
                block = not self.vocoder.has_work
                while item := self.inbox.get(block, ROUND_SECONDS):
                    self.receive(*item)
                    block = False
                return
            if (now := time.monotonic()) >= next_round:
                next_round = now + ROUND_SECONDS
                self.playback.expire()
                self.metrics.update(self.playback)
                heap.trim_if_spread()
            if self.vocoder.has_work:
                self.vocoder.step()

    def receive(self, message: CodecMessage, responder: Responder) -> None:
        sample_rate = self.vocoder.codec.sample_rate
        match message:
            case Frames():
                try:
                    if message.opening:  # the decoder cannot count the streams that it has finished and this has not
                        check_room(len(self.playback.streams), self.open_limit, self.metrics.outcomes["refused"])
                        self.playback.open(message.id, message.opening)
                except TritoneError as refusal:
                    self.abort_decoder(message.id)
                    return responder.fail(refusal)
                self.playback.receive(message, responder)
            case Abort():
                self.playback.mute(message.id)
                responder.skip()
            case Describe():
                message.info["open_requests"] += len(self.playback.streams)
                responder.send(NO_AUDIO, sample_rate, message.info | {"sample_rate": sample_rate})
            case Answer():
                responder.send(NO_AUDIO, sample_rate, message.info)

    def abort_decoder(self, stream_id: str) -> None:
        """Triton shows a cancellation only to the last stage, so this one tells the decoder."""
        self.neighbours.tell("decoder", message_tensor(Abort(stream_id)))

    def finalize(self) -> None:
        self.inbox.put(None)
        self.worker.join()
        self.neighbours.close()
        close_metrics()
