"""The stages' shared contact with Triton's Python backend."""

import gc
import json
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

import numpy as np
import triton_python_backend_utils as backend
from msgspec import Struct

from tritone.models import diagnostics
from tritone.models.checkpoint import CheckpointError
from tritone.settings import StageSettings
from tritone.speech.messages import pack
from tritone.stages import USUAL_GC_THRESHOLDS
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
def initializing() -> Iterator[None]:
    """For `initialize`. Triton logs an exception, and the launcher shows its first line."""
    try:
        yield
    except Exception as error:
        backend.Logger.log_error(printable(traceback.format_exc()))
        reason = str(error) if isinstance(error, CheckpointError) else f"{type(error).__name__}: {error}"
        raise backend.TritonModelException(printable(reason)) from None
    finally:
        gc.set_threshold(*USUAL_GC_THRESHOLDS)


def announce(text: str) -> None:
    backend.Logger.log_warn(f"NOTICE: {text}")


def stage_settings(arguments: Mapping[str, str]) -> StageSettings:
    parameters = json.loads(arguments["model_config"])["parameters"]
    known = parameters.keys() & StageSettings.model_fields.keys()
    given: dict[str, Any] = {name: file_name(parameters[name]["string_value"]) for name in known}
    settings = StageSettings(**given)
    os.environ.update(settings.gpu_variables())  # before CUDA starts
    diagnostics.configure(settings, arguments["model_name"])
    return settings


def ensemble_name(arguments: Mapping[str, str]) -> str:
    return arguments["model_name"].rpartition("_")[0]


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


def start_worker(work: Callable[[], None], name: str) -> Thread:
    """A stage whose thread has died would leave its streams hanging. Without its process, it is restarted."""

    def work_or_exit() -> None:
        try:
            work()
        except BaseException:
            try:
                os.write(2, printable(traceback.format_exc()).encode())  # Triton's logger would not get to it
            finally:
                os._exit(1)

    worker = Thread(target=work_or_exit, name=name, daemon=True)
    worker.start()
    return worker


def log_request(stage: str, request_id: str, **facts: float | str) -> None:
    """Straight to Triton's output: its logger would cost a round trip. Users' text must not be among the facts."""
    rounded = {name: round(fact, 4) if isinstance(fact, float) else fact for name, fact in facts.items()}
    with suppress(OSError):  # such as a full disk
        os.write(1, f"{json.dumps({'model': stage, 'id': request_id} | rounded)}\n".encode())
