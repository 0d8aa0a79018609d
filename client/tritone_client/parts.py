"""A text of any length as parts, each of which one request can hold."""

import re
from collections.abc import AsyncIterable, AsyncIterator
from functools import partial
from typing import Protocol

from tritone_client.control import ControlRequest
from tritone_client.duration import share_of_request
from tritone_client.errors import invalid
from tritone_client.limits import MAX_BOOK_CHARACTERS, MAX_TEXT_CHARACTERS
from tritone_client.request import SpeechRequest
from tritone_client.schema import is_blank, tidy
from tritone_client.sentences import Splitter, in_manner_of
from tritone_client.transport import Call

PIECE_CHARACTERS = 200  # of live text in one append
FULL = 0.95  # leaves room for tags that are carried over
# Once it is this full, a live part ends with the next word, or the next sentence.
LIVE_ENDS = {0.85: re.compile(r"[\s，、。]"), 0.75: re.compile(r"[.!?][\"'”’)]*\s|[。！？\n]")}


class Parts(Protocol):
    @property
    def more(self) -> bool:
        """Whether another part follows. Known by the time that the current one has been spoken."""

    def opening(self) -> str:
        """The text of the next part's request."""

    async def feed(self, call: Call) -> None:
        """Send the rest of the part."""


class WrittenParts:
    def __init__(self, text: str, request: SpeechRequest) -> None:
        if len(text) > MAX_BOOK_CHARACTERS:
            raise invalid("text", f"is longer than {MAX_BOOK_CHARACTERS} characters")
        self.text, self.start, self.previous = tidy(text), 0, ""
        weigh = partial(share_of_request, speed=request.options.speed)
        fits = len(self.text) <= MAX_TEXT_CHARACTERS and weigh(self.text) <= 1
        self.whole = fits or request.options.granularity == "none"
        self.splitter = Splitter(weigh, FULL, FULL, language=request.language)

    @property
    def more(self) -> bool:
        return self.start < len(self.text)

    def opening(self) -> str:
        # One part at a time, so that a novel begins as soon as a page.
        part = ""
        while is_blank(part) and self.more:
            window = self.text[self.start : self.start + MAX_TEXT_CHARACTERS]
            part = self.text if self.whole else self.splitter.split(window)[0]
            self.start += len(part)
        self.previous = in_manner_of(self.previous, part)
        return self.previous

    async def feed(self, call: Call) -> None:
        """The opening was all of it."""


class LiveParts:
    def __init__(self, text: AsyncIterable[str], request: SpeechRequest) -> None:
        self.pieces, self.speed = self.small_pieces(text), request.options.speed
        self.left_over, self.more = "", True

    @staticmethod
    async def small_pieces(text: AsyncIterable[str]) -> AsyncIterator[str]:
        async for piece in text:
            for start in range(0, len(piece), PIECE_CHARACTERS):
                yield piece[start : start + PIECE_CHARACTERS]

    def opening(self) -> str:
        return ""

    async def feed(self, call: Call) -> None:
        def send(action: str, text: str) -> None:
            call.send(ControlRequest.checked({"options": {"action": action, "id": call.id}, "text": text}))

        await call.introduced.wait()
        share, last_character = 0.0, ""
        while piece := self.left_over or await anext(self.pieces, ""):
            pattern = next((pattern for least, pattern in LIVE_ENDS.items() if share > least), None)
            ending = pattern and pattern.search(last_character + piece)
            share += share_of_request(piece, self.speed)
            if ending or share > FULL:
                end = ending.end() - len(last_character) if ending and share <= 1 else 0
                self.left_over = piece[end:]
                return send("close", piece[:end])
            self.left_over, last_character = "", piece[-1]
            send("append", piece)
        self.more = False
        send("close", "")
