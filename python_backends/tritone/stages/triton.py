"""The stages' shared contact with Triton's Python backend."""

import json
import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import triton_python_backend_utils as backend

from tritone.models.checkpoint import CheckpointError
from tritone.settings import StageSettings
from tritone.speech.messages import Message, pack
from tritone_client.errors import TritoneError

FINAL = backend.TRITONSERVER_RESPONSE_COMPLETE_FINAL
# By name, because the stub adds TritonError to its module only after importing the model.
TRITON_CODES = {"INVALID_ARGUMENT": "INVALID_ARG", "PERMISSION_DENIED": "INVALID_ARG", "UNAVAILABLE": "UNAVAILABLE"}


def file_name(text: str) -> str:
    """The stub's Python takes file names to be ASCII, whatever the locale. This lets other bytes through."""
    return os.fsdecode(text.encode())


def printable(text: str) -> str:
    """Undoes file_name. The backend crashes on a string that holds such a name."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


@contextmanager
def reporting_failure() -> Iterator[None]:
    """For `initialize`. Triton logs the exception, and the launcher shows its first line."""
    try:
        yield
    except Exception as error:
        backend.Logger.log_error(printable(traceback.format_exc()))
        reason = str(error) if isinstance(error, CheckpointError) else f"{type(error).__name__}: {error}"
        raise backend.TritonModelException(printable(reason)) from None


def announce(text: str) -> None:
    backend.Logger.log_warn(f"NOTICE: {text}")


def stage_settings(arguments: Mapping[str, str]) -> StageSettings:
    parameters = json.loads(arguments["model_config"])["parameters"]
    known = parameters.keys() & StageSettings.model_fields.keys()
    given: dict[str, Any] = {name: file_name(parameters[name]["string_value"]) for name in known}
    return StageSettings(**given)


def ensemble_name(arguments: Mapping[str, str]) -> str:
    return arguments["model_name"].rpartition("_")[0]


def text_inputs(request: Any) -> dict[str, bytes]:
    return {tensor.name(): tensor.as_numpy()[0] for tensor in request.inputs()}


def message_input(request: Any) -> bytes:
    return backend.get_input_tensor_by_name(request, "message").as_numpy().tobytes()


def message_tensor(message: Message) -> Any:
    return backend.Tensor("message", pack(message))


class Responder:
    """Answers one request, from any thread."""

    def __init__(self, request: Any) -> None:
        self.sender = request.get_response_sender()

    @property
    def cancelled(self) -> bool:
        return self.sender.is_cancelled()

    def forward(self, message: Message, final: bool = True) -> None:
        self.sender.send(backend.InferenceResponse([message_tensor(message)]), FINAL if final else 0)

    def send(self, audio: np.ndarray, sample_rate: int, info: Mapping[str, Any]) -> None:
        outputs = {
            "audio": audio,
            "sample_rate": np.array([sample_rate], np.int32),
            "info": np.array([json.dumps(info, separators=(",", ":")).encode()], object),
        }
        self.sender.send(backend.InferenceResponse([backend.Tensor(*output) for output in outputs.items()]), FINAL)

    def fail(self, error: TritoneError) -> None:
        # The code makes HTTP's status right. gRPC streams carry only the message.
        code = getattr(backend.TritonError, TRITON_CODES.get(error.code, "INTERNAL"))
        self.sender.send(backend.InferenceResponse(error=backend.TritonError(printable(str(error)), code)), FINAL)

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
            backend.Logger.log_error(printable(traceback.format_exc()))
            self.fail(TritoneError("INTERNAL", repr(error)))


class Metric:
    """On Triton's metrics endpoint, labelled with the stage. A name that ends in _total is a counter."""

    def __init__(self, arguments: Mapping[str, str], name: str, description: str) -> None:
        kind = backend.MetricFamily.COUNTER if name.endswith("_total") else backend.MetricFamily.GAUGE
        self.family = backend.MetricFamily(f"tritone_{name}", description, kind)
        self.metric = self.family.Metric({"model": arguments["model_name"]})
        self.value = 0.0

    def set(self, value: float) -> None:
        if value != self.value:  # each update is a round trip to the server's process
            self.metric.increment(value - self.value)
            self.value = value


def close_metrics(stage: object) -> None:
    """For `finalize`: a metric that is still alive when the stub exits crashes it."""
    for part in vars(stage).values():
        if isinstance(part, Metric):
            del part.metric, part.family
