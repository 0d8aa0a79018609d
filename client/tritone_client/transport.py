"""Requests over Triton's gRPC stream, for asyncio."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tritone_client.control import AbortAction, ControlRequest
from tritone_client.errors import TritoneError
from tritone_client.wire import CHANNEL_OPTIONS, Outputs, as_error, decode, encode

CONTROL = "control"  # the request id that tells a control request's responses from the stream's
CLOSING_SECONDS = 5


class Channel:
    def __init__(self, url: str) -> None:
        self.grpc = grpc.aio.insecure_channel(url, CHANNEL_OPTIONS)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self.grpc)
        self.readers: dict[asyncio.Task[None], Call] = {}

    async def ready_models(self) -> set[str]:
        try:
            index = await self.stub.RepositoryIndex(service_pb2.RepositoryIndexRequest(ready=True))
        except grpc.RpcError as failure:
            raise as_error(failure) from None
        return {model.name for model in index.models}

    async def close(self) -> None:
        for call in self.readers.values():
            call.abort()
        if self.readers:
            await asyncio.wait(self.readers, timeout=CLOSING_SECONDS)
        await self.grpc.close()


@dataclass(frozen=True)
class Transport:
    channel: Channel
    model: str
    metadata: Mapping[str, str] = field(default_factory=dict)

    async def responses(self, tensors: Mapping[str, bytes]) -> AsyncGenerator[Outputs, None]:
        """Closing the generator aborts the request."""
        call = Call(self, tensors)
        try:
            while outputs := await call.next():
                yield outputs
        finally:
            call.abort()


class Call:
    """One request on a gRPC stream of its own, which also takes its control requests to the same replica.

    A task of its own reads the stream to its end, whatever becomes of the caller: a gRPC cancel at the wrong moment
    can crash Triton 2.51.
    """

    def __init__(self, transport: Transport, tensors: Mapping[str, bytes]) -> None:
        self.transport = transport
        self.outgoing: asyncio.Queue[Any] = asyncio.Queue()
        self.incoming: asyncio.Queue[Outputs | BaseException | None] = asyncio.Queue()
        self.id: str | None = None
        self.introduced = asyncio.Event()
        self.aborted = self.ended = False
        self.outgoing.put_nowait(encode(transport.model, tensors))
        reader = asyncio.create_task(self.read())
        transport.channel.readers[reader] = self
        reader.add_done_callback(transport.channel.readers.pop)

    async def next(self) -> Outputs | None:
        """None at the end."""
        if isinstance(outputs := await self.incoming.get(), BaseException):
            raise outputs
        return outputs

    def send(self, request: ControlRequest) -> None:
        if not self.ended:
            self.outgoing.put_nowait(encode(self.transport.model, request.tensors(), CONTROL))

    def abort(self) -> None:
        """Now, or as soon as the stream has an id."""
        if self.id and not self.aborted and not self.ended:
            self.send(ControlRequest(options=AbortAction(id=self.id)))
        self.aborted = True

    def fail(self, error: BaseException) -> None:
        self.incoming.put_nowait(error)
        self.abort()

    def end(self) -> None:
        self.ended = True
        self.incoming.put_nowait(None)
        self.outgoing.put_nowait(None)

    async def requests(self) -> AsyncIterator[Any]:
        while request := await self.outgoing.get():
            yield request

    async def read(self) -> None:
        stub, metadata = self.transport.channel.stub, tuple(self.transport.metadata.items())
        try:
            async for response in stub.ModelStreamInfer(self.requests(), metadata=metadata):
                if response.error_message:
                    self.fail(TritoneError.from_triton(response.error_message))
                    self.end()
                elif response.infer_response.id != CONTROL:
                    self.receive(response.infer_response)
        except grpc.RpcError as failure:
            self.fail(as_error(failure))
        except Exception as error:
            self.fail(error)
        finally:
            self.end()

    def receive(self, response: Any) -> None:
        if outputs := decode(response):
            if not self.id and (stream_id := json.loads(outputs["info"][0]).get("id")):
                self.id, wanted, self.aborted = stream_id, self.aborted, False
                self.introduced.set()
                if wanted:
                    self.abort()
            self.incoming.put_nowait(outputs)
        if response.parameters["triton_final_response"].bool_param:
            self.end()
