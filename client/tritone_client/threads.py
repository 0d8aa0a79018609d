"""Between blocking code and the event loop."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Generator, Iterable
from functools import cache
from threading import Thread
from typing import TypeVar

Result = TypeVar("Result")


async def without_blocking(pieces: Iterable[str]) -> AsyncIterator[str]:
    remaining = iter(pieces)
    while (piece := await asyncio.to_thread(next, remaining, None)) is not None:
        yield piece


@cache
def background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="tritone-client", daemon=True).start()
    return loop


def wait_for(work: Awaitable[Result]) -> Result:
    async def run() -> Result:
        return await work

    future = asyncio.run_coroutine_threadsafe(run(), background_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def blocking(chunks: AsyncGenerator[Result, None]) -> Generator[Result, None, None]:
    while chunk := wait_for(anext(chunks, None)):
        try:
            yield chunk
        except GeneratorExit:
            # Without waiting: the collector may close a generator on any thread, the loop's too.
            asyncio.run_coroutine_threadsafe(chunks.aclose(), background_loop())
            raise
