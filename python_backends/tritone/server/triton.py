"""One run of tritonserver, and whether it is well."""

import re
import secrets
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

import psutil

from tritone.server.errors import ServerError
from tritone.server.ports import accepts_connections
from tritone.server.process import Log, ProcessGroup, is_alive
from tritone_client.connection import Connection
from tritone_client.description import Description
from tritone_client.errors import TritoneError

# What Triton prints when a stage's initialize raised, or when it gives up by itself.
FAILURE = re.compile(r"failed to load '.*?' version \d+: (?:Internal: )?(?:TritonModelException: )?(.+)|^error: (.+)")
# What a healthy start prints as errors and warnings, most of it for lack of a GPU.
HARMLESS = re.compile(
    "CudaDriverHelper has not|unable to create stream for|initialize NVML|DCGM unable to start|no pinned memory pool"
    "|Cuda graph is disabled because of using torch native|init_cpu_threads_env"
)
KILLED = "was killed, most likely for lack of memory"
PROBE_SECONDS = 1


@dataclass(frozen=True)
class Installation:
    """All that it takes to run Triton, again and again."""

    command: list[str]
    environment: Mapping[str, str]
    scratch: Path
    models: list[str]
    host: str  # at which this machine reaches it
    grpc_port: int
    metrics_port: int

    @property
    def grpc_address(self) -> str:
        return f"{self.host}:{self.grpc_port}"


class Triton:
    def __init__(self, installation: Installation, log: Log) -> None:
        self.installation, self.log = installation, log
        self.prefix = f"tritone_{secrets.token_hex(6)}_"  # of its shared memory
        self.failure: str | None = None
        self.stubs: list[psutil.Process] = []
        self.answers: list[Description] = []  # of the last probe
        self.probes = 0  # that were answered
        self.removed = Event()
        command = [*installation.command, f"--backend-config=python,shm-region-prefix-name={self.prefix}"]
        leftovers = f"/dev/shm/{self.prefix}", str(installation.scratch)
        self.group = ProcessGroup(command, self.read_line, installation.environment, leftovers=leftovers)

    def read_line(self, line: str) -> None:
        if not (self.failure or self.stubs) and (match := FAILURE.search(line)):
            reason = (match[1] or match[2]).partition("\\n")[0].rstrip('"')
            self.failure = re.sub(r"Stub process ('.*?') is not healthy.*", rf"the stage \1 {KILLED}", reason)
        if not HARMLESS.search(line):
            self.log(line)

    def check(self) -> bool:
        """Whether it is ready. Raises if it has failed: Triton itself stays ready when a stage has died."""
        if self.group.ended:
            self.group.reader.join(timeout=1)
            status = self.group.process.returncode
            ending = f"ended with status {status}:\n{''.join(self.group.last_lines)}"
            raise ServerError(self.failure or f"tritonserver {KILLED if status == -signal.SIGKILL else ending}")
        if self.failure:
            raise ServerError(self.failure)
        if not all(map(is_alive, self.stubs)):
            raise ServerError("a stage's process has died")
        # Triton opens its ports once every model has loaded, and the metrics port last.
        if not self.stubs and accepts_connections(self.installation.host, self.installation.metrics_port):
            self.stubs = psutil.Process(self.group.process.pid).children()
            Thread(target=self.probe_until_removed, name="probe", daemon=True).start()
        return self.probes > 0

    def probe_until_removed(self) -> None:
        """A description passes through the tensors and the working thread of every stage."""
        connections = [Connection(self.installation.grpc_address, name) for name in self.installation.models]
        while not self.removed.is_set():
            try:
                self.answers = [connection.describe() for connection in connections]
                self.probes += 1
            except (TritoneError, ValueError) as error:
                if not self.probes:
                    self.failure = f"a test message did not get through the ensemble: {error}"
            self.removed.wait(PROBE_SECONDS)
        for connection in connections:
            connection.close()

    def remove(self) -> None:
        """Triton's own shutdown breaks live streams too, and the stages keep nothing that needs saving."""
        self.removed.set()
        self.group.remove()
        for region in Path("/dev/shm").glob(f"{self.prefix}*"):
            with suppress(FileNotFoundError):
                region.unlink()
