"""A valid request to the message that starts its stream."""

import secrets

from tritone.speech.family import Prompter
from tritone.speech.messages import Start
from tritone_client.errors import invalid
from tritone_client.limits import MAX_AUDIO_SECONDS
from tritone_client.request import SpeechRequest


def prepare(request: SpeechRequest, prompter: Prompter) -> Start:
    options, most_frames = request.options, int(MAX_AUDIO_SECONDS * prompter.frame_rate)
    if (options.max_new_tokens or 0) > most_frames:
        raise invalid("options.max_new_tokens", f"one request yields at most {most_frames} frames")
    utterance = prompter(request)
    return Start(
        id=secrets.token_hex(16),
        utterance=utterance,
        max_frames=options.max_new_tokens,
        default_max_frames=min(utterance.default_max_frames, most_frames),
        first_chunk_frames=options.initial_codec_chunk_frames,
        return_codes=options.return_codes,
    )


def frame_budget(start: Start, context: int) -> int:
    """How many frames the stream may have, in an engine that holds `context` positions of it."""
    prompt = start.utterance.prompt
    room = context - len(prompt.rows)
    if room < len(prompt.text_queue):
        needed = len(prompt.rows) + len(prompt.text_queue)
        raise invalid(
            "text", f"the prompt needs {needed} positions and this server holds {context} (see --kv-positions)"
        )
    if start.max_frames and start.max_frames > room:
        raise invalid("options.max_new_tokens", f"this server has room for {room} frames (see --kv-positions)")
    return start.max_frames or min(start.default_max_frames, room)
