"""The stages' shared contact with Triton's Python backend."""

import json
import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import triton_python_backend_utils as backend

from tritone.settings import StageSettings
from tritone.speech.messages import Abort, Frames, Start, pack
from tritone_client.errors import TritoneError

FINAL = backend.TRITONSERVER_RESPONSE_COMPLETE_FINAL


def stage_settings(arguments: Mapping[str, str]) -> StageSettings:
    parameters = json.loads(arguments["model_config"])["parameters"]
    known = parameters.keys() & StageSettings.model_fields.keys()
    # The stub's Python takes file names to be ASCII, whatever the locale. fsdecode lets other bytes through.
    given: dict[str, Any] = {name: os.fsdecode(parameters[name]["string_value"].encode()) for name in known}
    return StageSettings(**given)


def ensemble_name(arguments: Mapping[str, str]) -> str:
    return arguments["model_name"].rpartition("_")[0]


def text_inputs(request: Any) -> dict[str, bytes]:
    return {tensor.name(): tensor.as_numpy()[0] for tensor in request.inputs()}


def message_input(request: Any) -> bytes:
    return backend.get_input_tensor_by_name(request, "message").as_numpy().tobytes()


def message_tensor(message: Start | Frames | Abort) -> Any:
    return backend.Tensor("message", pack(message))


class Responder:
    """Answers one request, from any thread."""

    def __init__(self, request: Any) -> None:
        self.sender = request.get_response_sender()

    @property
    def cancelled(self) -> bool:
        return self.sender.is_cancelled()

    def forward(self, message: Start | Frames | Abort, final: bool = True) -> None:
        self.sender.send(backend.InferenceResponse([message_tensor(message)]), FINAL if final else 0)

    def send(self, audio: np.ndarray, sample_rate: int, info: Mapping[str, Any]) -> None:
        outputs = {
            "audio": audio,
            "sample_rate": np.array([sample_rate], np.int32),
            "info": np.array([json.dumps(info).encode()], object),
        }
        self.sender.send(backend.InferenceResponse([backend.Tensor(*output) for output in outputs.items()]), FINAL)

    def fail(self, error: TritoneError) -> None:
        # The code makes HTTP's status right. gRPC streams carry only the message.
        code = getattr(backend.TritonError, {"INVALID_ARGUMENT": "INVALID_ARG"}.get(error.code, error.code), None)
        code = backend.TritonError.INTERNAL if code is None else code
        message = str(error).encode(errors="surrogateescape").decode(errors="replace")  # it may name a file
        self.sender.send(backend.InferenceResponse(error=backend.TritonError(message, code)), FINAL)

    def skip(self) -> None:
        self.sender.send(flags=FINAL)

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """An exception in the block ends this request and no other."""
        try:
            yield
        except TritoneError as error:
            self.fail(error)
        except Exception as error:
            backend.Logger.log_error(traceback.format_exc())
            self.fail(TritoneError("INTERNAL", repr(error)))


class Gauge:
    """On Triton's metrics endpoint, labelled with the stage."""

    def __init__(self, arguments: Mapping[str, str], name: str, description: str) -> None:
        self.family = backend.MetricFamily(f"tritone_{name}", description, backend.MetricFamily.GAUGE)
        self.metric = self.family.Metric({"model": arguments["model_name"]})
        self.value = 0

    def set(self, value: int) -> None:
        if value != self.value:  # each update is a round trip to the server's process
            self.value = value
            self.metric.set(value)
