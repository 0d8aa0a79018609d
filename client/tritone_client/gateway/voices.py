"""/v1/audio/voices"""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, UploadFile
from pydantic_core import from_json

from tritone_client.description import SpeechDescription
from tritone_client.errors import TritoneError, invalid
from tritone_client.gateway.backend import BackendOf
from tritone_client.gateway.bodies import check_json_size
from tritone_client.limits import MAX_REFERENCE_BYTES
from tritone_client.voices import Voice, VoiceRecord

router = APIRouter(prefix="/v1/audio/voices", tags=["voices"])
Text = Annotated[str | None, Form()]


def entry(voice: VoiceRecord) -> dict[str, Any]:
    fields = voice.model_dump(include={"name", "consent", "created_at", "ref_text"})
    as_openai = {"id": voice.name, "object": "audio.voice", "type": "audio_sample"}
    return as_openai | fields | {"speaker_description": voice.description}


@router.get("")
async def list_voices(
    backend: BackendOf,
    model: Annotated[str | None, Query(description="Whose presets to list. Default: the default model's.")] = None,
    names_only: Annotated[bool, Query(description="List strings, not objects.")] = False,
) -> dict[str, Any]:
    """`voices` are those that the model can speak in. `uploaded_voices` is the whole store."""
    _, description = await backend.model(model, "speech", {})
    assert isinstance(description, SpeechDescription)
    stored = await asyncio.to_thread(backend.store.list)
    names = [*description.voices, *(voice.name for voice in stored if description.clones)]
    voices = [name if names_only else {"id": name, "name": name} for name in dict.fromkeys(names)]
    return {"voices": voices, "uploaded_voices": [entry(voice) for voice in stored]}


@router.post("")
async def upload_voice(
    backend: BackendOf,
    name: Annotated[str, Form()],
    audio_sample: UploadFile | None = None,
    speaker_embedding: Annotated[str | None, Form(description="A JSON list of numbers, in place of a clip.")] = None,
    ref_text: Text = None,
    speaker_description: Text = None,
    consent: Text = None,
) -> dict[str, Any]:
    """Store a voice, or replace the one of that name."""
    check_json_size((speaker_embedding or "").encode())
    try:
        embedding = from_json(speaker_embedding) if speaker_embedding else None
    except ValueError:
        raise invalid("speaker_embedding", "is not JSON") from None
    audio = await audio_sample.read(MAX_REFERENCE_BYTES + 1) if audio_sample else None
    if audio and len(audio) > MAX_REFERENCE_BYTES:
        raise invalid("audio_sample", f"is larger than {MAX_REFERENCE_BYTES} bytes")
    notes = {"ref_text": ref_text, "description": speaker_description, "consent": consent}
    voice = Voice.checked({"name": name, "audio": audio, "speaker_embedding": embedding} | notes)
    for model, description in (backend.known or await backend.models()).items():
        if isinstance(description, SpeechDescription) and voice.name in description.voices:
            raise invalid("name", f"{voice.name!r} is a preset of {model}")
    try:
        await asyncio.to_thread(backend.store.put, voice)
    except TritoneError as error:
        raise TritoneError(error.code, error.detail.replace("ref_audio:", "audio_sample:")) from None
    return {"success": True, "voice": entry(voice)} | entry(voice)  # vllm-omni nests it; sglang-omni does not


@router.delete("/{name}")
async def delete_voice(name: str, backend: BackendOf) -> dict[str, Any]:
    await asyncio.to_thread(backend.store.delete, name)
    as_openai = {"id": name, "object": "audio.voice.deleted", "deleted": True}
    return as_openai | {"success": True, "message": f"Deleted {name}"}
