"""A stage's requests and responses, in Triton's terms."""

import json
import traceback
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import triton_python_backend_utils as backend
from msgspec import Struct

from tritone.speech.messages import pack
from tritone.stages.stub import ensemble_name, printable
from tritone_client.errors import TritoneError

FINAL = backend.TRITONSERVER_RESPONSE_COMPLETE_FINAL
# By name, because the stub adds TritonError to its module only after importing the model.
TRITON_CODES = {"INVALID_ARGUMENT": "INVALID_ARG", "PERMISSION_DENIED": "INVALID_ARG", "UNAVAILABLE": "UNAVAILABLE"}


def text_inputs(request: Any) -> dict[str, bytes]:
    return {tensor.name(): tensor.as_numpy()[0] for tensor in request.inputs()}


def timeout_seconds(request: Any) -> float | None:
    """Triton's own `timeout` of a request, which it applies to its queues alone."""
    return request.timeout() / 1e6 or None


def message_input(request: Any) -> bytes:
    return backend.get_input_tensor_by_name(request, "message").as_numpy().tobytes()


def message_tensor(message: Struct) -> Any:
    return backend.Tensor("message", pack(message))


class Responder:
    """Answers one request, from any thread."""

    def __init__(self, request: Any) -> None:
        self.sender = request.get_response_sender()

    @property
    def cancelled(self) -> bool:
        return self.sender.is_cancelled()

    def forward(self, message: Struct, final: bool = True) -> None:
        self.sender.send(backend.InferenceResponse([message_tensor(message)]), FINAL if final else 0)

    def respond(self, outputs: Mapping[str, np.ndarray], info: Mapping[str, Any], final: bool = True) -> None:
        outputs = {**outputs, "info": np.array([json.dumps(info, separators=(",", ":")).encode()], object)}
        tensors = [backend.Tensor(*output) for output in outputs.items()]
        self.sender.send(backend.InferenceResponse(tensors), FINAL if final else 0)

    def send(self, audio: np.ndarray, sample_rate: int, info: Mapping[str, Any]) -> None:
        self.respond({"audio": audio, "sample_rate": np.array([sample_rate], np.int32)}, info)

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


class Neighbours:
    """Tells another stage of the ensemble something directly, and neither waits for it nor reads its answer.

    So no stage has an `is_ready` that a drain would make false: from 26.03, Triton would refuse these calls.
    """

    def __init__(self, arguments: Mapping[str, str]) -> None:
        self.ensemble, self.calls = ensemble_name(arguments), ThreadPoolExecutor(1, "neighbours")

    def tell(self, stage: str, tensor: Any) -> None:
        name = f"{self.ensemble}_{stage}"
        request = backend.InferenceRequest(model_name=name, inputs=[tensor], requested_output_names=[])
        self.calls.submit(lambda: list(request.exec(decoupled=True)))

    def close(self) -> None:
        self.calls.shutdown()
