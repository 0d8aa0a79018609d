"""What the three video stages have in common."""

import math
import os
import traceback
from collections.abc import Mapping
from pathlib import Path
from threading import Event, RLock
from typing import Any

import triton_python_backend_utils as backend

from tritone.locate import checkpoint_folder
from tritone.speech.pacing import ROUND_SECONDS
from tritone.stages.device import claim_device
from tritone.stages.exchange import Neighbours, Responder
from tritone.stages.metrics import close_metrics
from tritone.stages.stub import ensemble_name, initializing, printable, stage_settings, start_worker
from tritone.video.jobs import Jobs
from tritone.video.recipe import read_recipe
from tritone_client.errors import TritoneError

HANG_SECONDS = {"cuda": 1800, "cpu": math.inf}


class VideoStage:
    """One thread runs the model, a clip at a time. A step can take minutes, so messages never wait for that thread."""

    @initializing()
    def initialize(self, arguments: Mapping[str, str]) -> None:
        self.settings, self.ensemble = stage_settings(arguments), ensemble_name(arguments)
        self.device = claim_device(self.settings)
        self.recipe = read_recipe(ascii_path(checkpoint_folder(self.settings.model)), self.settings.video_ranks)
        self.jobs, self.closing = Jobs(), Event()
        self.lock = RLock()  # over the open requests, so that none is answered after its end
        self.neighbours = Neighbours(arguments)
        self.load(arguments)
        self.workers = [start_worker(self.jobs.work_until_closed, "model"), start_worker(self.make_rounds, "rounds")]

    def load(self, arguments: Mapping[str, str]) -> None:
        raise NotImplementedError

    def receive(self, request: Any, responder: Responder) -> None:
        raise NotImplementedError

    def keep_house(self) -> None:
        """A few times a second."""

    def execute(self, requests: list[Any]) -> None:
        for request in requests:
            responder = Responder(request)
            with self.lock, responder.failing_alone():
                self.receive(request, responder)

    def make_rounds(self) -> None:
        limit = self.settings.video_hang_seconds or HANG_SECONDS[self.device.type]
        while not self.closing.wait(ROUND_SECONDS):
            if self.jobs.seconds_in_step > limit:  # this ends the process, and so has the server restarted
                raise TimeoutError(f"a step has taken {limit:g} s; if it needs longer, raise --video-hang-seconds")
            with self.lock:
                self.keep_house()

    def finalize(self) -> None:
        self.closing.set()
        self.jobs.close()
        for worker in self.workers:
            worker.join()
        self.neighbours.close()
        close_metrics()


def ascii_path(folder: Path) -> Path:
    """The stub's Python spells other file names with surrogates, which the loaders written in Rust refuse."""
    return folder if str(folder).isascii() else Path(f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}")


def logged(error: Exception) -> TritoneError:
    """A job's failure, as its client is told of it."""
    backend.Logger.log_error(printable("".join(traceback.format_exception(error))))
    return TritoneError("INTERNAL", printable(repr(error)))
