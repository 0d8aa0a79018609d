"""A tritonserver process and its stubs, as one thing to start and to remove."""

import ctypes
import os
import re
import secrets
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread

import psutil

from tritone.server.errors import ServerError

PR_SET_PDEATHSIG = 1
# What Triton prints when a stage's initialize raised, or when it gives up by itself.
FAILURE = re.compile(r"failed to load '.*?' version \d+: (?:Internal: )?(?:TritonModelException: )?(.+)|^error: (.+)")


class TritonProcess:
    def __init__(self, command: list[str], environment: dict[str, str], log: Callable[[str], object]) -> None:
        self.shared_memory_prefix = f"tritone_{secrets.token_hex(6)}_"
        self.failure: str | None = None
        self.last_lines: deque[str] = deque(maxlen=15)
        prctl = ctypes.CDLL(None).prctl
        try:
            self.process = subprocess.Popen(
                [*command, f"--backend-config=python,shm-region-prefix-name={self.shared_memory_prefix}"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                process_group=0,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),  # dies with us, even by kill -9
            )
        except OSError as error:
            raise ServerError(f"cannot run {command[0]}: {error.strerror}") from error
        self.reader = Thread(target=self.read_log, args=(log,), daemon=True)
        self.reader.start()

    def read_log(self, log: Callable[[str], object]) -> None:
        for line in self.process.stdout or ():
            self.last_lines.append(line)
            if not self.failure and (match := FAILURE.search(line)):
                self.failure = (match[1] or match[2]).partition("\\n")[0].rstrip('"')
            log(line)

    def check(self) -> None:
        """Raise if Triton has failed."""
        if self.process.poll() is not None:
            self.reader.join(timeout=1)
            ending = f"tritonserver ended with status {self.process.returncode}:\n{''.join(self.last_lines)}"
            raise ServerError(self.failure or ending)
        if self.failure:
            raise ServerError(self.failure)

    def remove(self) -> None:
        """Triton's own shutdown breaks live streams too, and the stages keep nothing that needs saving."""
        members = []
        for process in psutil.process_iter():
            with suppress(ProcessLookupError):
                if os.getpgid(process.pid) == self.process.pid:
                    members.append(process)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for member in members:
            with suppress(psutil.NoSuchProcess):
                while member.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)
        for region in Path("/dev/shm").glob(f"{self.shared_memory_prefix}*"):
            region.unlink()
