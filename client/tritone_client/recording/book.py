"""One text into one file. What has been said is kept beside it until the end, to be resumed from."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tritone_client.client import Client
from tritone_client.joins import Seam
from tritone_client.recording.files import as_lines, fingerprint, read_records
from tritone_client.schema import tidy
from tritone_client.sentences import has_words, in_manner_of, manner
from tritone_client.speech import Chunk

REPLAY_BYTES = 1 << 20


class Book:
    def __init__(self, client: Client, text: str, fields: Mapping[str, Any], output: Path) -> None:
        self.client, self.text, self.fields = client, tidy(text), dict(fields)
        self.key = fingerprint(self.text, self.fields, client.describe().weights)
        self.samples, self.journal = (output.with_name(f"{output.name}.partial.{end}") for end in ("pcm", "jsonl"))
        saved = self.samples.stat().st_size if self.samples.exists() else 0
        # One for each segment that was said to its end.
        self.marks = [mark for mark in read_records(self.journal) if mark["key"] == self.key and mark["bytes"] <= saved]

    @property
    def rest(self) -> str:
        if not self.marks:
            return self.text
        position = 0
        for mark in self.marks:
            said = mark["segment"]["text"]
            said = said.removeprefix(manner(said)).strip()
            position = self.text.index(said, position) + len(said)
        rest = self.text[position:].lstrip()
        return in_manner_of(self.marks[-1]["segment"]["text"], rest) if has_words(rest) else ""

    def chunks(self) -> Iterator[Chunk]:
        """All of the speech: what was saved, then what is new."""
        seam = Seam()
        self.journal.write_bytes(as_lines(self.marks))
        with self.samples.open("a+b") as samples, self.journal.open("ab", buffering=0) as journal:
            offset = 0.0
            samples.truncate(self.marks[-1]["bytes"] if self.marks else 0)
            samples.seek(0)
            if self.marks:
                rate = self.marks[0]["sample_rate"]
                while saved := samples.read(REPLAY_BYTES):
                    yield Chunk(seam.smooth(np.frombuffer(saved, np.int16), rate), rate, {})
                yield Chunk(np.zeros(0, np.int16), rate, {"segments": [mark["segment"] for mark in self.marks]})
                offset, seam.at_join = samples.tell() / 2 / rate, True
                anchor = next((mark["anchor"] for mark in self.marks if mark["anchor"]), None)
                self.fields |= {"trim_silence": False, "anchor": anchor}
                if not self.rest:
                    return
            anchor = None
            with closing(self.client.stream(self.rest, **self.fields)) as chunks:
                for chunk in chunks:
                    audio, anchor = seam.smooth(chunk.audio, chunk.sample_rate), chunk.info.get("anchor", anchor)
                    samples.write(audio.tobytes())
                    for segment in chunk.info.get("segments", ()):
                        segment |= {key: segment[key] + offset for key in ("start_s", "end_s")}
                        mark = {"key": self.key, "bytes": samples.tell(), "sample_rate": chunk.sample_rate}
                        self.marks.append(mark | {"segment": segment, "anchor": anchor})
                        samples.flush()
                        journal.write(as_lines(self.marks[-1:]))
                        anchor = None
                    yield Chunk(audio, chunk.sample_rate, chunk.info)

    def discard(self) -> None:
        self.journal.unlink(missing_ok=True)
        self.samples.unlink(missing_ok=True)
