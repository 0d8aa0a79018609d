"""Stage 1: validate the request and turn it into rows."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.preparation import control_message, prepare
from tritone.stages.triton import Responder, reporting_failure, stage_settings, text_inputs
from tritone_client.request import ControlRequest, SpeechRequest, parse_tensors


class PreprocessStage:
    @reporting_failure()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        checkpoint = locate(stage_settings(arguments).model)
        self.prompter = family_of(checkpoint).load_prompter(checkpoint)
        # A clip can take seconds to encode, and an abort must not wait behind it.
        self.cloning = ThreadPoolExecutor(1, "cloning")

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder = Responder(request)
            with responder.failing_alone():
                parsed = parse_tensors(text_inputs(request))
                if isinstance(parsed, ControlRequest):
                    responder.forward(control_message(parsed))
                elif parsed.ref_audio is None:
                    self.start(parsed, responder)
                else:
                    self.cloning.submit(self.start, parsed, responder)

    def start(self, request: SpeechRequest, responder: Responder) -> None:
        with responder.failing_alone():
            responder.forward(prepare(request, self.prompter))

    def finalize(self) -> None:
        self.cloning.shutdown()
