"""Long text in a designed voice. Each generation of a VoiceDesign checkpoint invents its voice anew."""

import base64
import io
import wave
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tritone_client.description import SpeechDescription
from tritone_client.duration import estimated_seconds
from tritone_client.limits import MAX_GENERATION_SECONDS, MAX_TEXT_CHARACTERS, MAX_TRANSCRIPT_CHARACTERS
from tritone_client.request import SpeechRequest
from tritone_client.schema import tidy
from tritone_client.sentences import Splitter

if TYPE_CHECKING:
    from tritone_client.client import AsyncClient

SAMPLE_SECONDS = 8, 15  # the least and the most, by estimate


async def cloned_design(client: "AsyncClient", text: str, fields: Mapping[str, Any]) -> dict[str, Any] | None:
    """An anchor with which a Base checkpoint goes on in the designed voice, if one is needed and served."""
    if not (fields.get("instructions") or fields.get("instruct")):
        return None
    request, opening = SpeechRequest.of("", **{**fields, "live": True}), tidy(text[: 2 * MAX_TEXT_CHARACTERS])
    granularity = request.options.granularity
    if granularity == "none" or (granularity is None and estimated_seconds(opening) <= MAX_GENERATION_SECONDS):
        return None
    models = {name: model for name, model in (await client.models()).items() if isinstance(model, SpeechDescription)}
    own = models.get(client.model)
    cloners = [name for name, model in models.items() if own and model.clones and model.family == own.family]
    if not own or own.instructions != "required" or not cloners:
        return None
    (least, most), sample = SAMPLE_SECONDS, ""
    for piece in Splitter(estimated_seconds, most, most, "sentence", request.language).split(opening):
        sample += piece if estimated_seconds(sample) < least else ""
    sample = " ".join(sample.split())[:MAX_TRANSCRIPT_CHARACTERS]
    plain: dict[str, Any] = {**fields, "speed": None, "sample_rate": None, "split_granularity": "none"}
    speech = await client.speak(sample, **plain)
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, speech.sample_rate, 0, "NONE", ""))
        writer.writeframes(speech.audio.tobytes())
    clip = f"data:audio/wav;base64,{base64.b64encode(file.getvalue()).decode()}"
    dropped = dict.fromkeys(["instructions", "instruct", "task_type"])
    return {"model": cloners[0], "ref_audio": clip, "ref_text": sample} | dropped
