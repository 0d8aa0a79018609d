"""A stage's life in Triton's stub: its start, its settings, its threads and its log."""

import gc
import json
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

import triton_python_backend_utils as backend

from tritone.models import diagnostics
from tritone.models.checkpoint import CheckpointError
from tritone.settings import StageSettings
from tritone.stages import USUAL_GC_THRESHOLDS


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
