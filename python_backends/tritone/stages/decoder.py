"""Stage 2: text and a voice in, chunks of frames out."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from tritone.dispatch.dispatcher import Dispatcher
from tritone.dispatch.segment import Speaker
from tritone.engine.capacity import Capacity
from tritone.engine.engine import Engine
from tritone.models.cpu import plan_threads, settle_memory
from tritone.models.device import serving_weights
from tritone.models.weights import TensorCopies, TensorFiles
from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.messages import FOR_DECODER, Abort, Answer, Describe, Frames, LoadWeights, MoreText, Start
from tritone.speech.new_weights import read_new_weights
from tritone.speech.pacing import ROUND_SECONDS
from tritone.stages.admission import check_room
from tritone.stages.decoder_metrics import DecoderMetrics
from tritone.stages.device import claim_device
from tritone.stages.exchange import Responder, message_input
from tritone.stages.identity import names
from tritone.stages.metrics import close_metrics
from tritone.stages.stub import announce, file_name, initializing, stage_settings, start_worker


class DecoderStage:
    @initializing()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        self.settings = settings = stage_settings(arguments)
        self.device = claim_device(settings)
        self.checkpoint = checkpoint = locate(settings.model)
        family = family_of(checkpoint)
        if family.NOTICE:
            announce(family.NOTICE)
        prompter = family.load_prompter(checkpoint)
        # A trainer may well overwrite the checkpoint that the server started with.
        source = (TensorCopies if settings.weights_dir else TensorFiles)(checkpoint.folder)
        self.weights = serving_weights(source, settings.eager, int8=settings.quantize == "int8")
        model = family.build_frame_model(self.weights, checkpoint.config)
        capacity = Capacity.plan(settings, model)
        plan_threads(self.device, settings.threads)
        self.engine = Engine(model, checkpoint.folder, capacity, graphs=not settings.eager)
        settle_memory()
        self.names = names(settings)
        self.tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.dispatcher = Dispatcher(self.engine, capacity, Speaker(model, prompter, capacity.context), self.tasks.put)
        self.weight_loader = ThreadPoolExecutor(1, "weights")
        self.metrics = DecoderMetrics(arguments, self.dispatcher, self.names)
        self.worker = start_worker(self.work_until_closed, "dispatcher")

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            self.tasks.put(partial(self.receive, message_input(request), Responder(request)))

    def receive(self, encoded: bytes, responder: Responder) -> None:
        with responder.failing_alone():
            match message := FOR_DECODER.decode(encoded):
                case Start():
                    limit = self.settings.open_limit(self.device.type)
                    check_room(len(self.dispatcher.streams), limit, self.metrics.refusals)
                    self.dispatcher.open(message, partial(self.send, responder))
                case MoreText():
                    self.dispatcher.add_text(message)
                    responder.skip()
                case Abort():
                    responder.forward(message)
                    self.dispatcher.abort(message.id)
                case Describe():
                    message.info["device"] = self.device.type
                    message.info["open_requests"] += len(self.dispatcher.streams)
                    self.engine.when_alive(partial(self.tasks.put, partial(responder.forward, message)))
                case LoadWeights():
                    self.weight_loader.submit(self.load_weights, message, responder)

    def send(self, responder: Responder, message: Frames) -> None:
        if message.ending:
            message.ending.info |= self.names
        responder.forward(message, final=message.ending is not None)

    def load_weights(self, message: LoadWeights, responder: Responder) -> None:
        with responder.failing_alone():
            model, backbone = read_new_weights(
                self.checkpoint, self.weights, self.settings.weights_dir, file_name(message.path)
            )
            self.engine.replace_weights(model, backbone, message.version)
            del model, backbone
            settle_memory()
            responder.forward(Answer({"weight_version": message.version}))

    def work_until_closed(self) -> None:
        next_round = time.monotonic()
        while True:
            with suppress(Empty):
                if (task := self.tasks.get(timeout=ROUND_SECONDS)) is None:
                    return
                task()
            if (now := time.monotonic()) >= next_round:
                next_round = now + ROUND_SECONDS
                self.dispatcher.keep_house()
                self.metrics.update()
                if self.engine.crashed and self.tasks.empty():  # once its streams have been told
                    raise RuntimeError("the engine has stopped")

    def finalize(self) -> None:
        self.engine.close()
        self.weight_loader.shutdown()
        self.tasks.put(None)
        self.worker.join()
        close_metrics()
