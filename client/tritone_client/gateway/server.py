"""Runs the app until a signal, then drains it."""

import asyncio
import gc
import logging
import signal
import socket
import time

import uvicorn
import uvloop

from tritone_client.client import AsyncClient
from tritone_client.gateway.app import create_app
from tritone_client.gateway.backend import Backend
from tritone_client.limits import MAX_SOCKET_MESSAGE_BYTES
from tritone_client.settings import GatewaySettings, family_of


class DrainingServer(uvicorn.Server):
    """uvicorn's own shutdown cuts WebSockets in mid-sentence, and stops answering probes."""

    def __init__(self, backend: Backend) -> None:
        config = uvicorn.Config(
            create_app(backend),
            log_level="warning",  # access logs would hold users' voice names and queries
            lifespan="off",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,  # longer than proxies keep theirs, so that they never reuse a closing connection
            timeout_graceful_shutdown=1,
            ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
            ws_per_message_deflate=False,
        )
        super().__init__(config)
        # That is how a failed stream breaks its connection, and the route has logged why.
        logging.getLogger("uvicorn.error").addFilter(lambda record: "without completing" not in str(record.msg))
        self.backend = backend

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.backend.draining = True
        deadline = time.monotonic() + self.backend.settings.drain_seconds
        while self.backend.open_work and time.monotonic() < deadline and not self.force_exit:
            await asyncio.sleep(0.05)
        await super().shutdown(sockets)


def run_gateway(settings: GatewaySettings, url: str) -> None:
    settings.check_exposure()
    listener = socket.create_server((settings.host, settings.port), family=family_of(settings.host), backlog=2048)
    for ending in (signal.SIGTERM, signal.SIGINT):
        signal.signal(ending, lambda *_: None)  # uvicorn raises it again after the drain; the exit is to be clean

    async def serve() -> None:
        async with AsyncClient(url) as client:
            server = DrainingServer(Backend(settings, client))
            gc.freeze()  # a full collection would otherwise pause every stream to walk the imported modules
            await server.serve([listener])

    uvloop.run(serve())
