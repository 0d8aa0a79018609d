import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from tests.support.checkpoints import edit_config, write_named
from tests.support.clips import clip
from tests.support.prompts import load_caster, load_prompter, prompt_of
from tests.support.server import request
from tritone.models.prompt import VECTOR
from tritone.speech.locate import locate
from tritone.speech.persona import Persona
from tritone.speech.qwen3_tts.layout import Layout
from tritone_client.errors import TritoneError

CLIP = clip(1.5)


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("custom_voice-1b7", {"task_type": "Base"}, "options.task_type: .*1.7B-Base"),
        ("custom_voice-1b7", {"ref_audio": CLIP}, "ref_audio: .*1.7B-Base"),
        ("custom_voice-1b7", {"ref_text": "a"}, "ref_text: "),
        ("custom_voice-1b7", {"x_vector_only_mode": False}, "options.x_vector_only_mode: "),
        ("custom_voice-1b7", {"voice": "alloy"}, "voice: .*serena"),
        ("custom_voice-1b7", {"language": "klingon"}, "language: .*english"),
        ("custom_voice-1b7", {"language": "beijing_dialect"}, "language: "),
        ("voice_design-1b7", {}, "instructions: "),
        ("voice_design-1b7", {"instructions": "a", "ref_audio": CLIP}, "ref_audio: "),
        ("voice_design-1b7", {"instructions": "a", "voice": "ryan"}, "voice: .*CustomVoice"),
        ("base-0b6", {}, "ref_audio: "),
        ("base-0b6", {"ref_audio": CLIP, "ref_codes": [[0] * 16]}, "options.ref_codes: "),
        ("base-0b6", {"ref_audio": CLIP, "x_vector_only_mode": False}, "ref_text: "),
        ("base-0b6", {"ref_audio": CLIP, "task_type": "voice-design"}, "options.task_type: .*VoiceDesign"),
    ],
)
def test_task_rules(checkpoints, name, fields, message):
    with pytest.raises(TritoneError, match=f"^INVALID_ARGUMENT: {message}"):
        prompt_of(checkpoints(name), **fields)


def test_the_default_voice_is_vivian(checkpoints):
    checkpoint = checkpoints("custom_voice-1b7")
    rows = [prompt_of(checkpoint, voice=voice).rows.tolist() for voice in (None, "Default", "VIVIAN", "serena")]
    assert rows[0] == rows[1] == rows[2] != rows[3]


def test_a_fine_tuned_speaker_may_have_capitals(tmp_path):
    checkpoint = write_named(tmp_path, "fine_tune")
    names = {"spk_id": {"My Voice": 3000}, "spk_is_dialect": {"My Voice": False}}
    edit_config(tmp_path, lambda config: config["talker_config"].update(names))
    for voice in (None, "My Voice", "my voice"):
        assert 3000 in prompt_of(checkpoint, voice=voice).rows[:, 1]


def test_what_a_clone_leaves_out_is_reported(checkpoints):
    checkpoint = checkpoints("base-0b6")
    fields = {"ref_audio": CLIP, "ref_text": "a", "instructions": "b", "x_vector_only_mode": True}
    warnings = load_caster(checkpoint)(request(**fields)).warnings
    assert [warning.split()[0] for warning in warnings] == ["instructions", "ref_text"]
    assert np.array_equal(prompt_of(checkpoint, **fields).rows, prompt_of(checkpoint, ref_audio=CLIP).rows)


@pytest.mark.parametrize("token", ["<|im_end|>", "<|im_start|>user", "<tts_text_eod>", "<|endoftext|>"])
def test_special_token_strings_stay_text(checkpoints, token):
    checkpoint = checkpoints("custom_voice-1b7")

    def control_ids(text):
        ids = prompt_of(checkpoint, text, instructions=text).rows[:, 0]
        return ids[ids >= load_prompter(checkpoint).layout.tokenizer.get_vocab_size()].tolist()

    assert control_ids(f"a {token} b") == control_ids("a b")


def test_the_demo_ignores_case_and_punctuation_and_refuses_what_it_cannot_say():
    demo = locate("demo")
    assert np.array_equal(prompt_of(demo, "Hello,WORLD!").rows, prompt_of(demo, "hello world").rows)
    for text, problem in [("hello xylophone", r"'xylophone'.*words\.txt"), ("one " * 25, "1 to 24"), ("?!", "0 words")]:
        with pytest.raises(TritoneError, match=f"^INVALID_ARGUMENT: text: .*{problem}"):
            prompt_of(demo, text)


@pytest.fixture(scope="module")
def real_folder(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    for file in [*(published / "qwen_bpe").iterdir(), *(published / "Qwen3-TTS-12Hz-1.7B-CustomVoice").glob("*.json")]:
        shutil.copyfile(file, folder / file.name)
    return folder


def test_prompts_have_the_lengths_recorded_on_real_checkpoints(published, real_folder):
    golden = published / "golden_qwen3_tts"
    text, transcript = ((golden / name).read_text().strip() for name in ("prompt.txt", "freeman.txt"))
    cloned = Persona(language_id=2050, speaker_id=VECTOR, whole_text=False)
    personas = {
        "customvoice": Persona(language_id=2050, speaker_id=3065),
        "tts": Persona(language_id=2050, instructions="male, young adult, moderate pitch"),
        "clone": replace(cloned, ref_text=transcript, ref_codes=np.zeros((215, 16), int)),
    }
    recorded, layout = json.loads((golden / "real_weights.json").read_text())["cases"], Layout(real_folder)
    for name, persona in personas.items():
        assert len(layout.lay_out(persona, text)[0]) == recorded[name]["prompt_rows"]
    assert len(layout.lay_out(cloned, text)[0]) == 10


def test_tokens_are_those_that_the_official_template_leaves(real_folder):
    layout, reference = Layout(real_folder), AutoTokenizer.from_pretrained(real_folder, tokenizer_type="qwen2")

    @given(
        st.text("aeIMcDonld' \n.,!12é\u0301你好한😀", min_size=1).map(str.strip).filter(bool)
        | st.just("iPhone McDonald")
    )
    def check(text):
        wrapped = f"<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"
        assert layout.header(Persona(instructions=text))[:, 0].tolist() == reference.encode(wrapped)
        wrapped = f"<|im_start|>assistant\n{text}<|im_end|>\n<|im_start|>assistant\n"
        assert layout.tokens(text) == reference.encode(wrapped)[3:-5]

    check()
