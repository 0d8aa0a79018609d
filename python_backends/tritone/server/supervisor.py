"""Keeping Triton and the gateway running, and ending them without losing a chunk."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from tritone.server.errors import ServerError
from tritone.server.ports import accepts_connections, check_port
from tritone.server.process import Log, ProcessGroup
from tritone.server.server import DRAIN_FILE, installed
from tritone.server.triton import PROBE_SECONDS, Installation, Triton
from tritone.settings import ServerSettings
from tritone_client.settings import GatewaySettings

TICK_SECONDS = 0.1
HANG_SECONDS = {"cpu": 60, "cuda": 10}
LONGEST_PAUSE_SECONDS = 30  # between restarts that keep failing


class Backoff:
    def __init__(self) -> None:
        self.pause, self.until = 0.0, 0.0

    def failed(self) -> None:
        now = time.monotonic()
        ran_well = now - self.until > 10 * LONGEST_PAUSE_SECONDS
        self.pause = 0 if ran_well or not self.until else min(max(2 * self.pause, 0.25), LONGEST_PAUSE_SECONDS)
        self.until = now + self.pause

    @property
    def over(self) -> bool:
        return time.monotonic() >= self.until


class Supervisor:
    def __init__(self, settings: ServerSettings, installation: Installation, log: Log) -> None:
        self.settings, self.installation, self.log = settings, installation, log
        self.triton: Triton | None = None
        self.gateway: ProcessGroup | None = None
        self.triton_backoff, self.gateway_backoff = Backoff(), Backoff()
        self.probes, self.silence = 0, 0.0
        self.device = ""  # once Triton has answered
        self.has_served = False  # until then, a failure is one of the set-up, and a restart would not mend it

    def report(self, problem: str) -> None:
        if not self.has_served:
            raise ServerError(problem)
        with suppress(OSError):
            self.log(f"Restarting: {problem}\n")

    def keep_triton(self) -> bool:
        """Whether it is ready."""
        try:
            if not self.triton and self.triton_backoff.over:
                self.triton, self.probes, self.silence = Triton(self.installation, self.log), 0, 0
            return self.triton is not None and self.is_well(self.triton)
        except ServerError as error:
            self.report(str(error))
            if self.triton:
                self.triton.remove()  # which ends its streams with an error
            self.triton = None
            self.triton_backoff.failed()
            return False

    def is_well(self, triton: Triton) -> bool:
        if not triton.check():
            return False
        # Ticks are counted, not the clock's time: a machine that was paused has not hung.
        self.silence = self.silence + TICK_SECONDS if triton.probes == self.probes else 0
        self.probes, self.device = triton.probes, triton.answers[0].device
        limit = self.settings.hang_seconds or HANG_SECONDS[self.device]
        if self.silence > limit + PROBE_SECONDS:
            raise ServerError(f"a stage has not answered for {limit:g} s")
        return True

    def keep_gateway(self) -> None:
        if self.gateway and self.gateway.ended:
            self.gateway.reader.join(timeout=1)
            last_line = "".join(list(self.gateway.last_lines)[-1:]).strip()
            self.report(f"the gateway ended with status {self.gateway.process.returncode}. {last_line}")
            self.gateway.remove()
            self.gateway = None
            self.gateway_backoff.failed()
        if not self.gateway and self.gateway_backoff.over:
            command = [sys.executable, "-P", "-m", "tritone_client.gateway", self.installation.grpc_address]
            settings = self.settings.model_dump_json(include=set(GatewaySettings.model_fields))
            environment = os.environ | {"TMPDIR": str(self.installation.scratch)}  # its videos go when the server does
            self.gateway = ProcessGroup(command, self.log, environment, stdin=settings)

    def tick(self) -> bool:
        """Whether Triton is ready."""
        time.sleep(TICK_SECONDS)
        self.keep_gateway()
        return self.keep_triton()

    def drain(self) -> None:
        deadline = time.monotonic() + self.settings.drain_seconds
        if self.triton and self.gateway and self.triton.probes:
            with suppress(ServerError, OSError):
                for _ in self.steps_of_drain(self.triton, self.gateway):
                    if time.monotonic() > deadline:
                        return
                    time.sleep(TICK_SECONDS)

    def steps_of_drain(self, triton: Triton, gateway: ProcessGroup) -> Iterator[None]:
        gateway.process.send_signal(signal.SIGTERM)
        (self.installation.scratch / DRAIN_FILE).touch()
        # A probe can pass a request that is on its way between two stages, but not twice.
        first_idle_probe = triton.probes + 1
        while self.is_well(triton) and not (gateway.ended and triton.probes > first_idle_probe):
            if any(answer.open_requests or not answer.draining for answer in triton.answers):
                first_idle_probe = triton.probes + 1
            yield
        # Only Triton knows whether a slow reader has yet to take its last chunks. It waits for that before it exits.
        triton.group.process.send_signal(signal.SIGTERM)
        while not triton.group.ended:
            yield

    def remove(self) -> None:
        for part in filter(None, [self.gateway, self.triton]):
            part.remove()


def supervise(
    settings: ServerSettings, log: Log, announce: Callable[[list[str], str], None], stopping: Callable[[], bool]
) -> None:
    """`announce` is given the models' names and their device, once they are served."""
    settings.check_exposure()
    check_port(settings.host, settings.port, "--port")
    with installed(settings) as installation:
        supervisor = Supervisor(settings, installation, log)
        gateway_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        try:
            while not (supervisor.tick() and accepts_connections(gateway_host, settings.port)):
                pass
            supervisor.has_served = True
            announce(installation.models, supervisor.device)
            while not stopping():
                supervisor.tick()
            supervisor.drain()
        finally:
            supervisor.remove()
