"""A valid request to its message for the decoder."""

import secrets
from pathlib import PurePath

from tritone.speech.family import Caster
from tritone.speech.messages import Abort, Delivery, LoadWeights, MoreText, Start
from tritone.speech.persona import Persona
from tritone_client.control import AbortAction, LoadWeightsAction, TextAction
from tritone_client.duration import estimated_seconds
from tritone_client.errors import invalid
from tritone_client.joins import random_seed
from tritone_client.limits import MAX_AUDIO_SECONDS, MAX_GENERATION_SECONDS
from tritone_client.request import Granularity, SpeechRequest

CLONE_INSTEAD = (
    "Serve a Base checkpoint beside it, and Tritone's client, gateway and command line will clone a sample of the voice"
)


def prepare(request: SpeechRequest, caster: Caster, received: float, timeout: float | None = None) -> Start:
    options = request.options
    most_frames = int(MAX_AUDIO_SECONDS * min(options.speed, 1) * caster.frame_rate)
    if (options.max_new_tokens or 0) > most_frames:
        raise invalid("options.max_new_tokens", f"one request yields at most {most_frames} frames")
    if options.wants_trace and (options.granularity != "none" or options.live):
        raise invalid("options.live" if options.live else "options.split_granularity", "a trace is of one generation")
    persona = caster(request)
    timeout = min(filter(None, [timeout, options.timeout_s]), default=None)
    delivery = Delivery(
        received,
        deadline=timeout and received + timeout,
        batch=options.priority == "batch",
        live=options.live,
        return_codes=options.return_codes,
        trim_silence=options.trim_silence,
        speed=options.speed,
        sample_rate=options.sample_rate,
    )
    return Start(
        id=secrets.token_hex(16),
        text=request.text,
        persona=persona,
        delivery=delivery,
        seed=random_seed() if options.seed is None else options.seed,
        language=request.language,
        granularity=granularity(request, persona),
        max_frames=options.max_new_tokens,
        first_chunk_frames=options.initial_codec_chunk_frames,
        return_trace=options.wants_trace,
        return_logprob=options.return_logprob,
    )


def granularity(request: SpeechRequest, persona: Persona) -> Granularity | None:
    asked = request.options.granularity
    if not persona.one_generation or asked == "none":
        return asked
    why = "a VoiceDesign checkpoint invents another voice for each generation"
    if asked:
        raise invalid("options.split_granularity", f"{why}. {CLONE_INSTEAD}")
    if estimated_seconds(request.text) > MAX_GENERATION_SECONDS:
        raise invalid("text", f"would last over {MAX_GENERATION_SECONDS} s, and {why}. {CLONE_INSTEAD}")
    return "none"


def control_message(action: AbortAction | TextAction | LoadWeightsAction, text: str) -> Abort | MoreText | LoadWeights:
    match action:
        case AbortAction():
            return Abort(action.id)
        case TextAction():
            return MoreText(action.id, text, last=action.action == "close")
        case LoadWeightsAction():
            return LoadWeights(action.path, action.weight_version or PurePath(action.path).name or action.path)
