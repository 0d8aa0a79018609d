"""Stored voices: one zip file each, in a folder or at an fsspec URL. docs/voices.md gives the format."""

import io
import json
import re
import secrets
import time
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Annotated, Any, Final
from urllib.parse import quote

import fsspec
from pydantic import AfterValidator, Field, FiniteFloat

from tritone_client import limits
from tritone_client.errors import TritoneError, invalid
from tritone_client.reference_audio import decode_reference
from tritone_client.request import SpeechRequest
from tritone_client.schema import Schema, Transcript

FORMAT_VERSION: Final = 1
RECORD, AUDIO = "voice.json", "audio"


def is_voice_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w .-]*", name)) and len(name.encode()) <= limits.MAX_VOICE_NAME_BYTES


def normal_name(name: str) -> str:
    """Presets ignore case too. macOS writes accents as separate characters."""
    return unicodedata.normalize("NFC", name.strip().lower())


def checked_name(name: str) -> str:
    name = normal_name(name)
    if not is_voice_name(name) or name == "default":
        allowed = "letters, digits, spaces, _, . and -, starting with a letter or digit"
        raise ValueError(f"must be at most {limits.MAX_VOICE_NAME_BYTES} bytes of {allowed}, and not 'default'")
    return name


class VoiceRecord(Schema):
    name: Annotated[str, AfterValidator(checked_name)]
    ref_text: Transcript | None = None
    description: Transcript | None = None
    consent: Transcript | None = None
    created_at: int = Field(default_factory=lambda: int(time.time()))
    speaker_embedding: list[FiniteFloat] | None = Field(None, min_length=1, max_length=limits.MAX_EMBEDDING_WIDTH)


class Voice(VoiceRecord):
    audio: bytes | None = Field(None, max_length=limits.MAX_REFERENCE_BYTES, repr=False)  # the file as it was given

    def applied_to(self, request: SpeechRequest) -> SpeechRequest:
        """The request, as if it had carried this voice's clip or embedding."""
        options = request.options
        if request.ref_audio or options.model_dump(include={"ref_codes", "speaker_embedding"}, exclude_none=True):
            raise invalid("voice", f"{self.name!r} is a stored voice, so the request cannot bring a reference too")
        if self.speaker_embedding:
            options = options.model_copy(update={"speaker_embedding": self.speaker_embedding})
        ref_text = request.ref_text or (None if options.x_vector_only_mode else self.ref_text)
        changes = {"voice": None, "ref_audio": self.audio, "ref_text": ref_text, "options": options}
        return request.model_copy(update=changes)


class VoiceStore:
    """Nothing is cached, so every process that shares the store sees a change at once."""

    def __init__(self, state_dir: str) -> None:
        try:
            self.files, root = fsspec.url_to_fs(str(state_dir), use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise invalid("--state-dir", str(error)) from None
        self.folder = f"{root.rstrip('/')}/voices"

    def path(self, name: str) -> str:
        return f"{self.folder}/{quote(normal_name(name), safe='')}.zip"

    def paths(self) -> list[str]:
        try:
            return sorted(path for path in self.files.ls(self.folder, detail=False) if path.endswith(".zip"))
        except FileNotFoundError:
            return []

    def __contains__(self, name: str) -> bool:
        return is_voice_name(normal_name(name)) and self.files.exists(self.path(name))

    def get(self, name: str) -> Voice | None:
        if not is_voice_name(normal_name(name)):
            return None
        try:
            file = io.BytesIO(self.files.cat_file(self.path(name)))
        except FileNotFoundError:
            return None
        with opened(file, name) as (record, archive):
            return Voice(**record, audio=archive.read(AUDIO) if AUDIO in archive.namelist() else None)

    def list(self) -> list[VoiceRecord]:
        """A damaged file is left out, and reported by get()."""
        records = []
        for path in self.paths():
            with suppress(FileNotFoundError, TritoneError), self.files.open(path) as file, opened(file, path) as found:
                records.append(VoiceRecord(**found[0]))
        return records

    def put(self, voice: Voice) -> None:
        """Adds or replaces. Readers see the old voice or the new one, even if this process is killed."""
        if (voice.audio is None) == (voice.speaker_embedding is None):
            raise invalid("voice", "needs either a clip or a speaker_embedding")
        if voice.audio is not None:
            decode_reference(voice.audio, 24_000)
        if voice.name not in self and len(self.paths()) >= limits.MAX_VOICES:
            raise invalid("name", f"the store is full at {limits.MAX_VOICES} voices; delete one")
        draft = f"{self.folder}/.{secrets.token_hex(8)}.part"
        self.files.makedirs(self.folder, exist_ok=True)
        try:
            self.files.pipe_file(draft, packed(voice))
            self.files.mv(draft, self.path(voice.name))
        except OSError:
            with suppress(OSError):
                self.files.rm_file(draft)
            raise

    def delete(self, name: str) -> None:
        if name not in self:
            raise TritoneError("NOT_FOUND", f"voice: {name[:100]!r} is not a stored voice")
        self.files.rm_file(self.path(name))


def packed(voice: Voice) -> bytes:
    record = {"format_version": FORMAT_VERSION} | voice.model_dump(exclude={"audio"}, exclude_none=True)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(RECORD, json.dumps(record, ensure_ascii=False, indent=2))
        if voice.audio is not None:
            archive.writestr(AUDIO, voice.audio)
    return file.getvalue()


@contextmanager
def opened(file: IO[bytes], name: str) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    try:
        with zipfile.ZipFile(file) as archive:
            record = json.loads(archive.read(RECORD))
            if (version := record.pop("format_version")) != FORMAT_VERSION:
                raise invalid("voice", f"{name!r} is stored in format {version}; this Tritone reads {FORMAT_VERSION}")
            yield record, archive
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise invalid("voice", f"the stored file of {name!r} is damaged; add the voice again") from None
