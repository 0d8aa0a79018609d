"""The ensemble's audio in one response, for HTTP /infer, which refuses a decoupled model."""

import math
from collections.abc import Mapping
from contextlib import closing
from threading import Thread
from typing import Any

from tritone.stages.exchange import Responder, text_inputs, timeout_seconds
from tritone.stages.stub import ensemble_name, initializing, stage_settings
from tritone_client.connection import Connection
from tritone_client.errors import invalid
from tritone_client.request import SpeechRequest, parse_tensors
from tritone_client.speech import Speech


class WholeStage:
    @initializing()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        # Over gRPC, because collecting an ensemble's stream by a BLS call hangs the stub.
        self.connection = Connection(stage_settings(arguments).grpc_address, ensemble_name(arguments))

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            arguments = text_inputs(request), timeout_seconds(request), Responder(request)
            Thread(target=self.collect, args=arguments, daemon=True).start()

    def collect(self, tensors: Mapping[str, bytes], timeout: float | None, responder: Responder) -> None:
        with responder.failing_alone():
            request = parse_tensors(tensors)
            if not isinstance(request, SpeechRequest):
                raise invalid("options.action", f"goes to the model {self.connection.model}")
            if request.options.live:
                raise invalid("options.live", f"needs the model {self.connection.model}, which streams")
            if timeout and timeout < (request.options.timeout_s or math.inf):
                options = request.options.model_copy(update={"timeout_s": timeout})
                request = request.model_copy(update={"options": options})
            received = []
            with closing(self.connection.stream(request)) as chunks:
                for chunk in chunks:
                    received.append(chunk)
                    if responder.cancelled:
                        break
            speech = Speech.joined(received)
            responder.send(speech.audio, speech.sample_rate, speech.info)
