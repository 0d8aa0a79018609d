"""Train the demo voice on takes.jsonl and write its checkpoint.

    .venv/bin/python scripts/demo/train.py [FOLDER]

A sentence is its words' takes with a pause frame before, between and after. The pauses sound alike but
their last code counts the words, so the talker can tell where it is even in "five five five".
"""

import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import Qwen3Config, Qwen3Model

from tritone.speech.persona import Persona
from tritone.speech.qwen3_tts.layout import Layout
from tritone.synthetic import qwen3_tts_files as files

HERE = Path(__file__).parent
FOLDER = Path(sys.argv[1]) if sys.argv[1:] else HERE.parents[1] / "python_backends/tritone/demo"
PAUSES, *RECORDS = map(json.loads, (HERE / "takes.jsonl").read_text().splitlines())
TAKES = {(record["voice"], record["word"]): record["codes"] for record in RECORDS}
WORDS = sorted({word for _, word in TAKES})
SPEAKERS = {"linda": 3000, "john": 3001}
MAX_WORDS, CODEBOOKS = 24, 8
STEPS, ROWS_PER_STEP, PREDICTED_FRAMES = 2500, 1000, 320
IGNORED = -100

# FlashInfer wants heads of at least 64. A low theta spends them on the 250 positions that occur.
TALKER = files.transformer(layers=4, width=128, ffn_width=384, heads=4, kv_heads=2, head_dim=64) | {
    "rope_theta": 10_000
}
PREDICTOR = files.transformer(layers=2, width=96, ffn_width=384, heads=2, kv_heads=1, head_dim=64)


def write_files() -> None:
    ids = files.write_tokenizer(FOLDER, [f" {word}" for word in WORDS])
    talker = files.talker_config(TALKER, PREDICTOR, (max(ids.values()) + 1, 128), CODEBOOKS) | {
        "codec_language_id": {"english": files.LANGUAGES["english"]},
        "spk_id": SPEAKERS,
        "spk_is_dialect": dict.fromkeys(SPEAKERS, False),
    }
    config = ids | {
        "tts_model_type": "custom_voice",
        "tts_model_size": "demo",
        "talker_config": talker,
        "speech_tokenizer": "kyutai/mimi@89091b3e466eb6a9d11e537bf26b144f194978f7",
        "closed_vocabulary": {"file": "words.txt", "max_words": MAX_WORDS},
    }
    # There is one right frame at each step, and words do repeat.
    generation = {"temperature": 0.2, "subtalker_temperature": 0.2, "repetition_penalty": 1.0, "max_new_tokens": 400}
    files.write_model_files(FOLDER, config, generation)
    (FOLDER / "words.txt").write_text("\n".join(WORDS) + "\n")


@dataclass
class Example:
    rows: Tensor  # [positions, 1 + codebooks]
    targets: Tensor  # [positions, codebooks]: the frame that follows each row
    places: Tensor  # [positions]: the place in the sentence of the word that a row's text holds
    next_words: Tensor  # [positions]: the word that follows a pause


def make_example(layout: Layout, length: int) -> Example:
    voice = random.choice(list(SPEAKERS))
    pool = random.sample(WORDS, random.randint(1, 6)) if random.random() < 0.15 else WORDS
    words = random.choices(pool, k=length)
    language = random.choice([None, files.LANGUAGES["english"]])
    text = "".join(f" {word}" for word in words)
    persona = Persona(language_id=language, speaker_id=SPEAKERS[voice], whole_text=random.random() < 0.5)
    prompt, queue = layout.lay_out(persona, text)

    frames, next_words = [], [IGNORED] * len(prompt)
    for place, word in enumerate(words):
        frames += [PAUSES["pauses"][place], *TAKES[voice, word]]
        next_words += [WORDS.index(word)] + [IGNORED] * len(TAKES[voice, word])
    frames.append(PAUSES["pauses"][length])
    next_words.append(len(WORDS))

    fed_text = np.pad(queue, (0, len(frames) - len(queue)), "edge")
    rows = torch.from_numpy(np.concatenate([prompt, np.column_stack([fed_text, frames])]))
    targets = torch.full((len(rows), CODEBOOKS), IGNORED)
    targets[len(prompt) - 1 : -1] = torch.tensor(frames)
    targets[-1, 0] = layout.talker["codec_eos_token_id"]
    places = torch.full((len(rows),), IGNORED)
    first = int((rows[:, 0] == layout.config["tts_bos_token_id"]).nonzero()) + 1
    places[first : first + length + 1] = torch.arange(length + 1)
    return Example(rows, targets, places, torch.tensor(next_words))


def backbone(config: files.Config) -> Qwen3Model:
    model = Qwen3Model(Qwen3Config(**config, vocab_size=1, use_cache=False))
    del model.embed_tokens
    return model


class Student(nn.Module):
    """The talker, teacher-forced, with its modules named as in a published checkpoint."""

    def __init__(self, text_vocabulary: int) -> None:
        super().__init__()
        width, small = TALKER["hidden_size"], PREDICTOR["hidden_size"]
        self.model = backbone(TALKER)
        self.model.text_embedding = nn.Embedding(text_vocabulary, width)
        self.model.codec_embedding = nn.Embedding(3072, width)
        self.text_projection = nn.ModuleDict({name: nn.Linear(width, width) for name in ("linear_fc1", "linear_fc2")})
        self.codec_head = nn.Linear(width, 3072, bias=False)
        predictor = self.code_predictor = nn.Module()
        predictor.small_to_mtp_projection = nn.Linear(width, small)
        predictor.model = backbone(PREDICTOR)
        predictor.model.codec_embedding = nn.ModuleList(nn.Embedding(2048, width) for _ in range(CODEBOOKS - 1))
        predictor.lm_head = nn.ModuleList(nn.Linear(small, 2048, bias=False) for _ in range(CODEBOOKS - 1))
        for table in self.tables:
            nn.init.normal_(table.weight, std=0.1)
        # Not saved. They point the talker at the two steps of finding its next word, which it is slow to find alone.
        self.hints = nn.ModuleDict({"place": nn.Linear(width, MAX_WORDS + 1), "word": nn.Linear(width, len(WORDS) + 1)})

    @property
    def tables(self) -> list[nn.Embedding]:
        return [self.model.codec_embedding, *self.code_predictor.model.codec_embedding]

    def losses(self, examples: list[Example]) -> dict[str, Tensor]:
        def batch(field: str, padding: int = IGNORED) -> Tensor:
            return nn.utils.rnn.pad_sequence([getattr(e, field) for e in examples], True, padding)

        def loss(head: nn.Module, states: Tensor, labels: Tensor) -> Tensor:
            return F.cross_entropy(head(states[labels != IGNORED]), labels[labels != IGNORED])

        rows, targets, next_words = batch("rows", -1), batch("targets"), batch("next_words")
        text = self.model.text_embedding(rows[..., 0].clamp(min=0))
        x = self.text_projection.linear_fc2(F.silu(self.text_projection.linear_fc1(text)))
        for table, codes in zip(self.tables, rows[..., 1:].unbind(-1), strict=True):
            x = x + table(codes.clamp(min=0)) * (codes >= 0)[..., None]
        output = self.model(inputs_embeds=x, output_hidden_states=True)
        hidden, layers = output.last_hidden_state, [F.rms_norm(h, h.shape[-1:]) for h in output.hidden_states]

        # The predictor's task is the same in every sentence, so a sample of the frames is enough.
        has_frame = targets[..., 1] != IGNORED
        chosen = torch.randperm(int(has_frame.sum()))[:PREDICTED_FRAMES]
        states, frames = hidden[has_frame][chosen], targets[has_frame][chosen]
        inputs = torch.stack([states, *(self.tables[k](frames[:, k]) for k in range(CODEBOOKS - 1))], 1)
        predictor = self.code_predictor
        predicted = predictor.model(inputs_embeds=predictor.small_to_mtp_projection(inputs)).last_hidden_state
        rest = [F.cross_entropy(head(predicted[:, k]), frames[:, k]) for k, head in enumerate(predictor.lm_head, 1)]
        return {
            "first": loss(self.codec_head, hidden, targets[..., 0]),
            "rest": torch.stack(rest).mean(),
            "place": 0.3 * loss(self.hints.place, layers[2], batch("places")),
            "word": 0.3 * loss(self.hints.word, layers[3], next_words),
        }


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised. torch's own does that in bf16, which is slow on most CPUs."""

    def __init__(self, matrices: list[nn.Parameter], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.05)
            tall = matrix.shape[0] > matrix.shape[1]
            x = matrix.grad.lerp(momentum, 0.95)
            x = (x.T if tall else x) / (x.norm() + 1e-12)
            for _ in range(5):
                gram = x @ x.T
                x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
            matrix.mul_(1 - 0.02 * group["lr"]).sub_(x.T if tall else x, alpha=group["lr"])


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    write_files()
    layout = Layout(FOLDER)
    student = Student(layout.talker["text_vocab_size"])
    named = dict(student.named_parameters())
    matrices = [named.pop(name) for name in list(named) if ".layers." in name and named[name].ndim == 2]
    optimizers = [Muon(matrices, lr=0.015), torch.optim.AdamW(named.values(), 4e-3, (0.9, 0.98), fused=True)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 50, 1, 1.6 * (1 - step / STEPS)))
        for optimizer in optimizers
    ]
    for step in range(STEPS):
        # Short sentences first. One length per step wastes little on padding.
        longest = min(4 + step // 25, MAX_WORDS)
        length = min(random.randint(1, longest + longest // 4), longest)
        losses = student.losses([make_example(layout, length) for _ in range(ROWS_PER_STEP // (12 + 7 * length) + 1)])
        sum(losses.values()).backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        if step % 100 == 0:
            print(step, f"words {length}", *(f"{name} {loss.item():.4f}" for name, loss in losses.items()), flush=True)
    del student.hints
    tensors = {f"talker.{name}": tensor.bfloat16() for name, tensor in student.state_dict().items()}
    save_file(tensors, FOLDER / "model.safetensors", {"format": "pt"})


if __name__ == "__main__":
    main()
