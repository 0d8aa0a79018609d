"""The ensemble's audio in one response, for HTTP /infer, which refuses a decoupled model."""

from collections.abc import Mapping
from contextlib import closing
from threading import Thread
from typing import Any

import numpy as np

from tritone.stages.triton import Responder, ensemble_name, stage_settings, text_inputs
from tritone_client.connection import Connection
from tritone_client.errors import invalid
from tritone_client.request import SpeechRequest, parse_tensors


class WholeStage:
    def initialize(self, arguments: Mapping[str, str]) -> None:
        # Over gRPC, because collecting an ensemble's stream by a BLS call hangs the stub.
        self.connection = Connection(stage_settings(arguments).grpc_address, ensemble_name(arguments))

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            Thread(target=self.collect, args=(text_inputs(request), Responder(request)), daemon=True).start()

    def collect(self, tensors: Mapping[str, bytes], responder: Responder) -> None:
        with responder.failing_alone():
            request = parse_tensors(tensors)
            if not isinstance(request, SpeechRequest):
                raise invalid("options.action", f"goes to the model {self.connection.model}")
            pieces, info = [], dict[str, Any]()
            with closing(self.connection.stream(request)) as chunks:
                for chunk in chunks:
                    pieces.append(chunk.audio)
                    info |= chunk.info
                    if responder.cancelled:
                        break
            responder.send(np.concatenate(pieces), chunk.sample_rate, info)
