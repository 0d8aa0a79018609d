"""Higgs written independently of Tritone's model code, on transformers' Qwen3 and Higgs tokenizer."""

import json
from functools import cache

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import HiggsAudioV2TokenizerConfig, HiggsAudioV2TokenizerModel, Qwen3Config, Qwen3Model

BEGIN, END, PLACEHOLDER = 1024, 1025, -100


def delayed(frames):
    rows = np.arange(len(frames) + 7)
    return [
        [BEGIN if r < c else END if r - c >= len(frames) else int(frames[r - c][c]) for c in range(8)] for r in rows
    ]


def masked(logits, rows):
    """The logits [8, 1026] of the row after `rows`, with illegal codes at -inf."""
    row = len(rows)
    end = next((r for r, codes in enumerate(rows) if codes[0] == END), None)
    legal = torch.zeros(8, 1026, dtype=torch.bool)
    for c in range(8):
        if row < c:
            legal[c, BEGIN] = True
        elif end is not None and row >= end + c:
            legal[c, END] = True
        else:
            legal[c, :BEGIN], legal[c, END] = True, c == 0
    return logits.masked_fill(~legal, -torch.inf)


class Reference:
    def __init__(self, folder):
        tensors = {name: tensor.float() for name, tensor in load_file(folder / "model.safetensors").items()}
        self.table = tensors["tied.embedding.modality_embeddings.0.embedding.weight"].view(8, 1026, -1)
        self.body = Qwen3Model(Qwen3Config(**json.loads((folder / "config.json").read_text())["text_config"])).eval()
        body = {name.removeprefix("body."): tensor for name, tensor in tensors.items() if name.startswith("body.")}
        self.body.load_state_dict(body | {"embed_tokens.weight": tensors["tied.embedding.text_embedding.weight"]})
        self.body.rotary_emb.register_forward_hook(lambda _, __, tables: tuple(t.bfloat16().float() for t in tables))

    @torch.inference_mode()
    def logits(self, ids, reference_rows, rows):
        """[len(rows) + 1, 8, 1026]: for each of `rows`, and for the next."""
        audio = iter([*reference_rows, *rows])
        inputs = [
            self.table[range(8), next(audio)].sum(0) if token == PLACEHOLDER else self.body.embed_tokens.weight[token]
            for token in [*ids, *[PLACEHOLDER] * len(rows)]
        ]
        hidden = self.body(inputs_embeds=torch.stack(inputs)[None], use_cache=False).last_hidden_state[0]
        return torch.einsum("th,cvh->tcv", hidden[len(ids) - 1 :], self.table)

    def greedy(self, ids, reference_rows, max_frames):
        rows = []
        while len(rows) < max_frames + 7 and not (len(rows) >= 7 and rows[-7][0] == END):
            rows.append(masked(self.logits(ids, reference_rows, rows)[-1], rows).argmax(1).tolist())
        return rows

    def logprobs(self, ids, reference_rows, rows, temperature):
        logits = self.logits(ids, reference_rows, rows)
        return [
            (masked(logits[r], rows[:r]) / temperature).log_softmax(1)[range(8), codes].tolist()
            for r, codes in enumerate(rows)
        ]


@cache
def reference_codec(folder):
    strides = dict.fromkeys(["downsampling_ratios", "upsampling_ratios"], (8, 5, 4, 2, 3))
    config = HiggsAudioV2TokenizerConfig(target_bandwidths=[2], acoustic_model_config=strides, semantic_model_config={})
    tensors = load_file(folder / "model-codec.safetensors")
    with torch.device("meta"):
        codec = HiggsAudioV2TokenizerModel(config).eval()
    codec.load_state_dict({name.split(".model.", 1)[1]: t.float() for name, t in tensors.items()}, assign=True)
    return codec.requires_grad_(False)


def whole_decode(folder, frames):
    return reference_codec(folder).decode(torch.as_tensor(frames).T[None]).audio_values[0, 0].numpy()
