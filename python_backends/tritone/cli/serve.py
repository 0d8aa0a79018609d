"""tritone serve"""

import signal
import sys
from contextlib import suppress

from tritone.cli.flags import with_settings
from tritone.settings import ServerSettings


@with_settings(ServerSettings)
def serve(settings: ServerSettings) -> None:
    """Run Triton and the OpenAI-compatible gateway. SIGTERM lets open streams finish; Ctrl-C does not."""
    from tritone.server.supervisor import supervise  # needs the server extra

    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True

    def announce(models: list[str], device: str) -> None:
        signal.signal(signal.SIGTERM, stop)  # until now there was nothing to drain
        ports = f"HTTP {settings.http_port}, gRPC {settings.grpc_port}, metrics {settings.metrics_port}"
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        print(f"Serving {', '.join(models)} on {settings.triton_host}: {ports}")
        print(f"Playground and OpenAI API: http://{host}:{settings.port}")
        print("On the GPU" if device == "cuda" else "On the CPU: no usable GPU was found", flush=True)

    with suppress(KeyboardInterrupt):
        supervise(settings, sys.stderr.write, announce, lambda: stopping)
