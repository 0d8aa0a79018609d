"""A request's text, all at once or as it comes, to the texts of its segments."""

import re
from itertools import accumulate

from tritone.speech.closed_vocabulary import words_of
from tritone.speech.messages import Start
from tritone_client.duration import estimated_seconds
from tritone_client.errors import invalid
from tritone_client.limits import MAX_AUDIO_SECONDS, MAX_GENERATION_SECONDS, MAX_TEXT_CHARACTERS
from tritone_client.schema import tidy
from tritone_client.sentences import Splitter, in_manner_of

SEGMENT_SECONDS = 30  # a longer generation speeds up and drifts from its voice
# What follows cannot change the tokens of a text that ends with a whole word. An apostrophe may be inside one.
SETTLED = re.compile(r".*[^\W_](?=[\s,.;:!?)\"”…—，。、；：！？）」』])", re.DOTALL)
MAY_END_A_SENTENCE = re.compile(r"[\s。！？]\Z")


class Manuscript:
    def __init__(self, start: Start, max_words: int | None) -> None:
        self.start, granularity = start, start.granularity
        self.running = start.delivery.live and start.persona.takes_text_as_it_comes and granularity in (None, "none")
        if start.delivery.live and not self.running:
            granularity = granularity or "sentence"
        if max_words:
            self.splitter = Splitter(lambda text: len(words_of(text)), max_words, max_words, granularity)
        else:
            longest = MAX_GENERATION_SECONDS if self.running else SEGMENT_SECONDS
            self.splitter = Splitter(estimated_seconds, longest, longest / 2, granularity, start.language)
        self.pending = ""  # in no complete segment yet
        self.settled = 0  # how much of it a running generation may have
        self.previous = ""
        self.characters, self.seconds = 0, 0.0
        self.closed = False

    @property
    def draft(self) -> str:
        """The beginning of the next segment, for a generation that starts before its text has ended."""
        return tidy(self.pending[: self.settled])

    def add(self, text: str, last: bool) -> list[str]:
        """The segments that are now complete."""
        if self.closed:
            raise invalid("options.action", "this stream's text is already complete")
        self.pending, self.closed = self.pending + text, last
        self.characters += len(text)
        pieces = self.cut_running() if self.running else self.cut_sentences()
        self.seconds += sum(map(estimated_seconds, pieces))
        self.check_length()
        spoken = [tidy(piece) for piece in pieces if any(map(str.isalnum, piece))]
        if not spoken and not self.start.delivery.live:
            return [text]
        for index, piece in enumerate(spoken):
            spoken[index] = self.previous = in_manner_of(self.previous, piece)
        return spoken

    def check_length(self) -> None:
        advice = "Tritone's client, gateway and command line spread a longer text over several requests"
        if self.characters > MAX_TEXT_CHARACTERS:
            raise invalid("text", f"one request takes {MAX_TEXT_CHARACTERS} characters. {advice}")
        seconds = self.seconds / min(self.start.delivery.speed, 1)
        if seconds > MAX_AUDIO_SECONDS + 1 and not (self.start.max_frames and self.start.granularity == "none"):
            problem = f"would last about {seconds:.0f} s, and one request yields {MAX_AUDIO_SECONDS}"
            raise invalid("text", f"{problem}. {advice}")

    def cut_sentences(self) -> list[str]:
        if self.closed:
            pieces, self.pending = self.splitter.split(self.pending), ""
            return pieces
        # If a word would begin a new sentence here, the last one need not wait for it.
        word = "The" if MAY_END_A_SENTENCE.search(self.pending) else ""
        *pieces, rest = self.splitter.split(self.pending + word) or [""]
        self.pending = rest.removesuffix(word)
        return pieces

    def cut_running(self) -> list[str]:
        pieces: list[str] = []
        while True:
            text = self.pending if self.closed else match[0] if (match := SETTLED.match(self.pending)) else ""
            if not (end := self.generation_end(text) or (len(text) if self.closed else 0)):
                self.settled = len(text)
                return pieces
            pieces.append(self.pending[:end])
            self.pending, self.settled = self.pending[end:], 0

    def generation_end(self, text: str) -> int | None:
        """After a sentence once it is long, after a word once it is too long, and never before what it has had."""
        splitter = self.splitter
        if splitter.granularity == "none" or (weight := splitter.weigh(text)) <= splitter.usual:
            return None
        for end in accumulate(map(len, splitter.sentences(text)[:-1])):
            if end >= self.settled and splitter.usual <= splitter.weigh(text[:end]) <= splitter.longest:
                return end
        if weight <= splitter.longest:
            return None
        words = re.findall(r"[^\W_]+(?:['’][^\W_]+)*[\W_]*|[\W_]+", text)
        return max(len(next(splitter.pack(words, splitter.longest))), self.settled)
