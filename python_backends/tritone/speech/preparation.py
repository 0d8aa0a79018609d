"""A valid request to its message for the decoder."""

import secrets
from pathlib import PurePath

from tritone.speech.family import Prompter
from tritone.speech.messages import Abort, LoadWeights, Start
from tritone_client.errors import invalid
from tritone_client.limits import MAX_AUDIO_SECONDS
from tritone_client.request import AbortAction, ControlRequest, SpeechRequest


def prepare(request: SpeechRequest, prompter: Prompter) -> Start:
    options, most_frames = request.options, int(MAX_AUDIO_SECONDS * prompter.frame_rate)
    if (options.max_new_tokens or 0) > most_frames:
        raise invalid("options.max_new_tokens", f"one request yields at most {most_frames} frames")
    utterance = prompter(request)
    return Start(
        id=secrets.token_hex(16),
        utterance=utterance,
        max_frames=options.max_new_tokens,
        default_max_frames=min(utterance.default_max_frames or most_frames, most_frames),
        first_chunk_frames=options.initial_codec_chunk_frames,
        return_codes=options.return_codes,
        return_trace=options.return_omni_rollout or options.return_logprob,
        return_logprob=options.return_logprob,
        trim_silence=options.trim_silence,
    )


def control_message(request: ControlRequest) -> Abort | LoadWeights:
    action = request.options
    if isinstance(action, AbortAction):
        return Abort(action.id)
    return LoadWeights(action.path, action.weight_version or PurePath(action.path).name or action.path)


def frame_budget(start: Start, context: int, delay: int) -> int:
    """How many frames the stream may have, in an engine that holds `context` positions of it."""
    prompt = start.utterance.prompt
    room = context - len(prompt.rows) - delay
    if room < len(prompt.text_queue):
        needed = len(prompt.rows) + delay + len(prompt.text_queue)
        raise invalid("text", f"the prompt needs {needed} positions and a stream here holds {context}")
    if start.max_frames and start.max_frames > room:
        raise invalid("options.max_new_tokens", f"after this prompt, a stream here has room for {room} frames")
    return start.max_frames or min(start.default_max_frames, room)
