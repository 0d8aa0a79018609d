"""Stage 1: validate the request and find its voice."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tritone.speech.family import family_of
from tritone.speech.locate import locate
from tritone.speech.messages import Describe
from tritone.speech.preparation import control_message, prepare
from tritone.stages.admission import admit
from tritone.stages.exchange import Responder, text_inputs, timeout_seconds
from tritone.stages.identity import identity
from tritone.stages.metrics import outcome_counter
from tritone.stages.stub import initializing, stage_settings
from tritone_client.control import ControlRequest, DescribeAction
from tritone_client.request import SpeechRequest, parse_tensors
from tritone_client.voices import VoiceStore

CLONING_THREADS = 4  # one encodes at a time; the others let voices that are already encoded pass


class PreprocessStage:
    @initializing()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        self.settings = stage_settings(arguments)
        checkpoint = locate(self.settings.model)
        self.family_name = checkpoint.config["model_type"]
        self.caster = family_of(checkpoint).load_caster(checkpoint)
        self.voices = VoiceStore(self.settings.state_dir)
        # A clip can take seconds to fetch and encode, and an abort must not wait behind it.
        self.cloning = ThreadPoolExecutor(CLONING_THREADS, "cloning")
        self.being_cloned: set[Responder] = set()
        self.refusals = outcome_counter(arguments, "refused")

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder, received = Responder(request), time.monotonic()
            with responder.failing_alone():
                parsed = parse_tensors(text_inputs(request))
                if isinstance(parsed, ControlRequest):
                    self.control(parsed, responder)
                    continue
                clones = self.caster.abilities["clones"] and (parsed.ref_audio is not None or parsed.names_a_voice)
                waiting = len(self.being_cloned) if clones else 0
                admit(self.settings, waiting, self.settings.open_limit("cpu"), self.refusals)
                if clones:
                    self.being_cloned.add(responder)
                    self.cloning.submit(self.clone, parsed, responder, received, timeout_seconds(request))
                else:
                    responder.forward(prepare(parsed, self.caster, received, timeout_seconds(request)))

    def control(self, request: ControlRequest, responder: Responder) -> None:
        if isinstance(request.options, DescribeAction):
            own = {"kind": "speech", "family": self.family_name, "open_requests": len(self.being_cloned)}
            responder.forward(Describe(own | identity(self.settings) | self.caster.abilities))
        else:
            responder.forward(control_message(request.options, request.text))

    def clone(self, request: SpeechRequest, responder: Responder, received: float, timeout: float | None) -> None:
        with responder.failing_alone():
            if request.names_a_voice and (voice := self.voices.get(str(request.voice))):
                request = voice.applied_to(request)
            responder.forward(prepare(request, self.caster, received, timeout))
        self.being_cloned.remove(responder)

    def finalize(self) -> None:
        self.cloning.shutdown()
