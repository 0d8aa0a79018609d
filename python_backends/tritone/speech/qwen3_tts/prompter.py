"""A request to a Qwen3-TTS prompt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tritone.models.checkpoint import Checkpoint, CheckpointError, read_config
from tritone.models.prompt import VECTOR, Prompt
from tritone.speech.closed_vocabulary import ClosedVocabulary
from tritone.speech.family import IGNORED_INSTRUCTIONS, Utterance
from tritone.speech.qwen3_tts.layout import Layout, Script
from tritone.speech.qwen3_tts.rules import CHECKPOINTS, check_task
from tritone.speech.sampling_options import resolve_sampling, resolve_seed
from tritone_client.errors import invalid
from tritone_client.request import SpeechRequest

# What qwen-tts uses for a key that generation_config.json lacks.
FALLBACKS: dict[str, Any] = {
    "do_sample": True,
    "temperature": 0.9,
    "top_k": 50,
    "top_p": 1.0,
    "repetition_penalty": 1.05,
    "subtalker_dosample": True,
    "subtalker_temperature": 0.9,
    "subtalker_top_k": 50,
    "subtalker_top_p": 1.0,
    "max_new_tokens": 2048,
}


@dataclass(frozen=True)
class Cloner:
    """Each takes an audio file."""

    vector: Callable[[bytes], np.ndarray]
    codes: Callable[[bytes], np.ndarray]


class QwenPrompter:
    frame_rate = 12.5

    def __init__(self, checkpoint: Checkpoint, cloner: Cloner | None) -> None:
        config, self.cloner = checkpoint.config, cloner
        self.task = config["tts_model_type"]
        if self.task not in CHECKPOINTS:
            raise CheckpointError(f"tts_model_type is {self.task!r}; it must be one of {', '.join(CHECKPOINTS)}")
        self.takes_instructions = self.task == "voice_design" or (
            self.task == "custom_voice" and config["tts_model_size"] == "1b7"
        )
        self.layout = Layout(checkpoint.folder)
        self.defaults = FALLBACKS | read_config(checkpoint.folder / "generation_config.json")
        self.speakers, self.dialects, self.languages = (
            {name.lower(): value for name, value in (config["talker_config"].get(key) or {}).items()}
            for key in ("spk_id", "spk_is_dialect", "codec_language_id")
        )
        self.vocabulary = None
        if closed := config.get("closed_vocabulary"):
            self.vocabulary = ClosedVocabulary(checkpoint.folder / closed["file"], closed["max_words"])

    def __call__(self, request: SpeechRequest) -> Utterance:
        check_task(request, self.task)
        options, warnings = request.options, []
        speaker = self.speaker(request) if self.task == "custom_voice" else None
        language_id = self.language_id(request, speaker)
        text = self.vocabulary.normalize(request.text) if self.vocabulary else request.text
        if request.instructions and not self.takes_instructions:
            warnings.append(IGNORED_INSTRUCTIONS)
        if request.ref_text and options.x_vector_only_mode:
            warnings.append("ref_text was ignored: x_vector_only_mode is true")

        in_context = bool(request.ref_text) and not options.x_vector_only_mode
        vector = ref_codes = None
        if self.cloner and request.ref_audio is not None:
            vector = self.cloner.vector(request.ref_audio)
            ref_codes = self.cloner.codes(request.ref_audio) if in_context else None
        script = Script(
            text,
            whole_text=self.task != "base" if options.non_streaming_mode is None else options.non_streaming_mode,
            language_id=language_id,
            speaker_id=VECTOR if self.cloner else self.speakers[speaker] if speaker else None,
            instructions=request.instructions if self.takes_instructions else None,
            ref_text=request.ref_text if in_context else None,
            ref_codes=ref_codes,
        )
        prompt = Prompt(
            *self.layout.lay_out(script),
            vector,
            resolve_seed(options),
            *resolve_sampling(options, self.defaults),
            options.repetition_penalty or self.defaults["repetition_penalty"],
        )
        return Utterance(prompt, warnings, primer=ref_codes, default_max_frames=self.defaults["max_new_tokens"])

    def speaker(self, request: SpeechRequest) -> str:
        if not request.names_a_voice:
            return "vivian" if "vivian" in self.speakers else next(iter(self.speakers))
        name = str(request.voice).lower()
        if name not in self.speakers:
            raise invalid("voice", f"{request.voice!r} is not one of {', '.join(self.speakers)}")
        return name

    def language_id(self, request: SpeechRequest, speaker: str | None) -> int | None:
        language = (request.language or "auto").lower()
        choices = ["auto", *(name for name in self.languages if "dialect" not in name)]
        if language not in choices:
            raise invalid("language", f"{request.language!r} is not one of {', '.join(choices)}")
        if speaker and language in ("auto", "chinese"):
            language = self.dialects.get(speaker) or language
        return self.languages.get(language)
