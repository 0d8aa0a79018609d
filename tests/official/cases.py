"""The requests on which Tritone must equal the official package, by checkpoint."""

from dataclasses import dataclass
from pathlib import Path

from tritone.synthetic.qwen3_tts_files import LANGUAGES

EXPECTED = Path(__file__).parent / "expected.npz"
AUDIO_STRIDE = 7  # keeps the file small; coprime to every stride of the codec, so each phase is checked

TEXT = "It was not the iPhone, but 12 of McDonald's cafés: 你好!"
LONG_TEXT = " ".join([TEXT] * 2)


@dataclass(frozen=True)
class Case:
    text: str = TEXT
    frames: int = 12
    voice: str | None = None
    language: str | None = None
    instructions: str | None = None
    ref_seconds: float | None = None
    ref_text: str | None = None
    whole_text: bool | None = None
    repetition_penalty: float | None = None


def in_each_layout(**cases):
    layouts = {"default": None, "whole": True, "streamed": False}
    return {
        f"{name}-{layout}": Case(**fields, whole_text=whole)
        for name, fields in cases.items()
        for layout, whole in layouts.items()
    }


CUSTOM_VOICE = in_each_layout(
    english={"voice": "Ryan", "language": "English"},
    instructed={"voice": "vivian", "instructions": "Speak slowly,\nand with care."},
    text_runs_out={"text": "one by one", "voice": "serena"},
) | {
    "sichuan": Case(voice="eric", language="chinese"),
    "beijing": Case(voice="dylan"),
    "dialect_speaker_in_german": Case(voice="eric", language="german"),
}
VOICE_DESIGN = in_each_layout(
    auto={"instructions": "A low, warm voice."}, french={"instructions": "A child.", "language": "french"}
)
BASE = in_each_layout(
    vector={"ref_seconds": 1.5},
    short_clip={"text": LONG_TEXT, "ref_seconds": 1.03, "ref_text": "This is all.", "language": "english"},
    # Past the 10 s window of the reference encoder and the 72 frames of the codec's.
    long_clip={"text": "We can.", "ref_seconds": 12.5, "ref_text": "That was what it is for."},
)

CASES = {
    "custom_voice-0b6": CUSTOM_VOICE | {name: Case(voice="ryan", language=name, frames=3) for name in LANGUAGES},
    "custom_voice-1b7": CUSTOM_VOICE | {"long": Case(voice="ryan", frames=330, repetition_penalty=1.3)},
    "voice_design-0b6": VOICE_DESIGN,
    "voice_design-1b7": VOICE_DESIGN,
    "base-0b6": BASE,
    "base-1b7": BASE,
    "fine_tune": {f"ends-{n}": Case(text=TEXT[: 2 * n].strip(), voice="Narrator", frames=30) for n in range(1, 21)},
}
