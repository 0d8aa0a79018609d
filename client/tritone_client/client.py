"""The Python client, for asyncio and for blocking code."""

import asyncio
import copy
import json
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Self, Unpack

from tritone_client.control import AbortAction, ControlRequest, DescribeAction
from tritone_client.description import Description, SpeechDescription
from tritone_client.designed_voice import cloned_design
from tritone_client.fields import Fields
from tritone_client.reading import Reading
from tritone_client.speech import Chunk, Speech
from tritone_client.threads import blocking, wait_for, without_blocking
from tritone_client.transport import Channel, Transport
from tritone_client.video import Video, video_pieces
from tritone_client.video_description import VideoDescription
from tritone_client.video_request import VideoRequest
from tritone_client.wire import split_url

Text = str | Iterable[str] | AsyncIterable[str]
STAGES = "codec", "denoise"  # an ensemble is Tritone's if it has one of these beside it


class AsyncClient:
    def __init__(self, url: str = "127.0.0.1:8001", model: str = "speech") -> None:
        """url is Triton's HOST:GRPC_PORT. A /NAME after it names the model."""
        address, model = split_url(url, model)
        self.transport = Transport(Channel(address), model)
        self.readings: dict[str, Reading] = {}

    @property
    def model(self) -> str:
        return self.transport.model

    def using(self, model: str, metadata: Mapping[str, str] | None = None) -> Self:
        """A client of another model, on the same connection."""
        other = copy.copy(self)
        other.transport = Transport(self.transport.channel, model, metadata or self.transport.metadata)
        return other

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.transport.channel.close()

    async def describe(self) -> Description:
        (answer,) = await self.control(ControlRequest(options=DescribeAction()))
        return (SpeechDescription if answer["kind"] == "speech" else VideoDescription).model_validate(answer)

    async def models(self) -> dict[str, Description]:
        ready = await self.transport.channel.ready_models()
        names = sorted(name for name in ready if any(f"{name}_{stage}" in ready for stage in STAGES))
        return dict(zip(names, await asyncio.gather(*(self.using(name).describe() for name in names)), strict=True))

    async def stream(self, text: Text, **fields: Unpack[Fields]) -> AsyncGenerator[Chunk, None]:
        """An iterable of text is spoken as it comes. Closing the generator aborts the speech."""
        given: dict[str, Any] = dict(fields)
        anchor, news = given.pop("anchor", None), {}
        if not anchor and isinstance(text, str) and (anchor := await cloned_design(self, text, given)):
            news = {"anchor": anchor}
        anchor = dict(anchor or {})
        transport = replace(self.transport, model=anchor.pop("model", self.model))
        given |= anchor
        reading = Reading(transport, text if isinstance(text, str | AsyncIterable) else without_blocking(text), given)
        stream_id = ""
        try:
            async with aclosing(reading.chunks()) as chunks:
                async for chunk in chunks:
                    if not stream_id:
                        self.readings[stream_id := chunk.info["id"]] = reading
                        chunk.info.update(news)
                    yield chunk
        finally:
            self.readings.pop(stream_id, None)

    async def speak(self, text: Text, **fields: Unpack[Fields]) -> Speech:
        return Speech.joined([chunk async for chunk in self.stream(text, **fields)])

    def stream_video(
        self, prompt: str, negative_prompt: str | None = None, **options: Any
    ) -> AsyncGenerator[Video, None]:
        """Progress, and then the pieces of an MP4 file. Closing the generator aborts the video."""
        return video_pieces(self.transport, VideoRequest.of(prompt, negative_prompt, **options))

    async def video(self, prompt: str, negative_prompt: str | None = None, **options: Any) -> Video:
        return Video.joined([piece async for piece in self.stream_video(prompt, negative_prompt, **options)])

    async def abort(self, stream_id: str) -> None:
        """The stream then ends with finish_reason `abort` and what it used."""
        if reading := self.readings.get(stream_id):
            reading.abort()
        else:
            await self.control(ControlRequest(options=AbortAction(id=stream_id)))

    async def control(self, request: ControlRequest) -> list[dict[str, Any]]:
        return [json.loads(outputs["info"][0]) async for outputs in self.transport.responses(request.tensors())]


class Client:
    """AsyncClient's methods, blocking. Threads may share one."""

    def __init__(self, url: str = "127.0.0.1:8001", model: str = "speech") -> None:
        async def connect() -> AsyncClient:
            return AsyncClient(url, model)

        self.aio = wait_for(connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        wait_for(self.aio.close())

    def describe(self) -> Description:
        return wait_for(self.aio.describe())

    def models(self) -> dict[str, Description]:
        return wait_for(self.aio.models())

    def stream(self, text: Text, **fields: Unpack[Fields]) -> Generator[Chunk, None, None]:
        return blocking(self.aio.stream(text, **fields))

    def speak(self, text: Text, **fields: Unpack[Fields]) -> Speech:
        return wait_for(self.aio.speak(text, **fields))

    def stream_video(
        self, prompt: str, negative_prompt: str | None = None, **options: Any
    ) -> Generator[Video, None, None]:
        return blocking(self.aio.stream_video(prompt, negative_prompt, **options))

    def video(self, prompt: str, negative_prompt: str | None = None, **options: Any) -> Video:
        return wait_for(self.aio.video(prompt, negative_prompt, **options))

    def abort(self, stream_id: str) -> None:
        wait_for(self.aio.abort(stream_id))
