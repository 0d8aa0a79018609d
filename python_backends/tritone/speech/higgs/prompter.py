"""A request to a Higgs prompt."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tritone.models.higgs.codec_shape import FRAME_SAMPLES, LOOKAHEAD, SAMPLE_RATE
from tritone.models.higgs.delay import CODEBOOK_SIZE, CODEBOOKS, delay
from tritone.models.prompt import ABSENT, Prompt
from tritone.speech.family import IGNORED_INSTRUCTIONS, Utterance
from tritone.speech.higgs.tokenizer import HiggsTokenizer
from tritone.speech.sampling_options import FIRST_CODEBOOK, OTHER_CODEBOOKS, resolve_one, resolve_seed
from tritone_client.errors import invalid
from tritone_client.limits import MAX_REFERENCE_SECONDS, MIN_REFERENCE_SECONDS
from tritone_client.request import SpeechRequest

# The checkpoint has no defaults, so these are sglang-omni's. A rollout is drawn from the distribution that its
# logprobs describe.
SPEECH_SAMPLING = {"temperature": 0.8, "top_k": 30, "top_p": 0.8}
ROLLOUT_SAMPLING = {"temperature": 1.0, "top_k": 0, "top_p": 1.0}
QWEN_OPTIONS = "task_type", "x_vector_only_mode", "non_streaming_mode", *OTHER_CODEBOOKS


def text_rows(ids: list[int]) -> np.ndarray:
    return np.pad(np.array(ids)[:, None], [(0, 0), (0, CODEBOOKS)], constant_values=ABSENT)


def check_inputs(request: SpeechRequest) -> None:
    options = request.options
    if request.names_a_voice:
        raise invalid("voice", "Higgs has no preset voices; send ref_audio to clone one")
    if (request.language or "auto").lower() != "auto":
        raise invalid("language", "Higgs takes the language from the text; leave it out or send auto")
    for name in QWEN_OPTIONS:
        if getattr(options, name) is not None:
            raise invalid(f"options.{name}", "does not apply to Higgs")
    if options.repetition_penalty not in (None, 1):
        raise invalid("options.repetition_penalty", "does not apply to Higgs")
    if request.ref_audio is not None and options.ref_codes is not None:
        raise invalid("options.ref_codes", "cannot be sent with ref_audio")
    if request.ref_text and request.ref_audio is None and options.ref_codes is None:
        raise invalid("ref_text", "needs ref_audio or options.ref_codes")


class HiggsPrompter:
    frame_rate = SAMPLE_RATE / FRAME_SAMPLES

    def __init__(self, folder: Path, encode_clip: Callable[[bytes], np.ndarray]) -> None:
        self.tokenizer, self.encode_clip = HiggsTokenizer(folder), encode_clip
        self.markers = {name: self.tokenizer.marker(name) for name in ("tts", "ref_text", "ref_audio", "text", "audio")}

    def __call__(self, request: SpeechRequest) -> Utterance:
        check_inputs(request)
        options, marker = request.options, self.markers
        head = [marker["tts"]]
        if request.ref_text:
            head += [marker["ref_text"], *self.tokenizer.encode(request.ref_text, "ref_text")]
        tail = [marker["text"], *self.tokenizer.encode(request.text, "text"), marker["audio"]]
        if (reference := self.reference(request)) is None:
            rows = text_rows(head + tail)
        else:
            audio = np.insert(delay(reference), 0, ABSENT, axis=1)
            rows = np.concatenate([text_rows([*head, marker["ref_audio"]]), audio, text_rows(tail)])
        defaults = ROLLOUT_SAMPLING if options.return_omni_rollout else SPEECH_SAMPLING
        sampling = resolve_one(options, FIRST_CODEBOOK, defaults, samples_by_default=True)
        prompt = Prompt(rows, np.array([ABSENT]), None, resolve_seed(options), sampling, sampling, repetition_penalty=1)
        return Utterance(prompt, lookahead=LOOKAHEAD, warnings=[IGNORED_INSTRUCTIONS] if request.instructions else [])

    def reference(self, request: SpeechRequest) -> np.ndarray | None:
        if request.ref_audio is not None:
            return self.encode_clip(request.ref_audio)
        if (frames := request.options.ref_codes) is None:
            return None
        fewest, most = (int(seconds * self.frame_rate) for seconds in (MIN_REFERENCE_SECONDS, MAX_REFERENCE_SECONDS))
        if not fewest <= len(frames) <= most:
            raise invalid("options.ref_codes", f"has {len(frames)} frames; it must have {fewest} to {most}")
        for index, frame in enumerate(frames):
            if len(frame) != CODEBOOKS or not 0 <= min(frame) <= max(frame) < CODEBOOK_SIZE:
                raise invalid("options.ref_codes", f"frame {index} is not {CODEBOOKS} codes in 0..{CODEBOOK_SIZE - 1}")
        return np.array(frames)
