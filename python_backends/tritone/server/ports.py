"""Where Triton and the gateway listen."""

import ipaddress
import os
import random
import socket
from typing import Any

from tritone.server.errors import ServerError
from tritone.settings import ServerSettings
from tritone_client.settings import family_of

SERVICES = "http", "grpc", "metrics"


def accepts_connections(host: str, port: int) -> bool:
    with socket.socket(family_of(host)) as probe:
        return probe.connect_ex((host, port)) == 0


def free_ports() -> dict[str, Any]:
    """Port settings for a Triton that no one else needs to find.

    It binds them only after loading. They are below the range that the kernel hands out, or it could give one
    to another socket in the meantime.
    """
    candidates = random.SystemRandom().sample(range(10_000, 32_768), 100)
    free = (port for port in candidates if not accepts_connections("127.0.0.1", port))
    return {f"{service}_port": next(free) for service in SERVICES}


def check_port(host: str, port: int, flag: str) -> None:
    try:
        socket.create_server((host, port), family=family_of(host)).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ServerError(f"cannot listen on {flag} {port} at {host}: {reason}") from error


def triton_host(settings: ServerSettings) -> ipaddress.IPv4Address:
    """Checked before the models load, which can take minutes."""
    try:
        host = ipaddress.IPv4Address(socket.gethostbyname(settings.triton_host))
    except OSError as error:
        problem = f"is not an IPv4 address or name: {error.strerror}"
        raise ServerError(f"--triton-host {settings.triton_host} {problem}") from error
    if not host.is_loopback and not settings.tritonserver:
        raise ServerError(
            f"the bundled tritonserver has known remote flaws and listens on loopback only; to listen on {host}, "
            "pass --tritonserver with release 25.07 or later"
        )
    for service in SERVICES:
        check_port(str(host), getattr(settings, f"{service}_port"), f"--{service}-port")
    return host
