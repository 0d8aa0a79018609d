"""Qwen3-TTS's logprobs in one teacher-forced pass, on transformers' Qwen3. For preset voices at the 1.7B layout."""

import json

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from transformers import Qwen3Config, Qwen3Model

SIZES = (
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
)


def run_qwen3(config, tensors, prefix, inputs):
    model = Qwen3Model(Qwen3Config(**{key: config[key] for key in (*SIZES, "rope_theta")}, vocab_size=1)).eval()
    del model.embed_tokens
    model.load_state_dict({name: tensors[prefix + name] for name in model.state_dict()})
    return model(inputs_embeds=inputs, use_cache=False).last_hidden_state


@torch.inference_mode()
def qwen_logprobs(folder, prompt, frames):
    config = json.loads((folder / "config.json").read_text())["talker_config"]
    tensors = {name.removeprefix("talker."): t.float() for name, t in load_file(folder / "model.safetensors").items()}
    tables = [tensors["model.codec_embedding.weight"]]
    tables += [tensors[f"code_predictor.model.codec_embedding.{k}.weight"] for k in range(15)]

    def linear(name, x):
        return F.linear(x, tensors[f"{name}.weight"], tensors.get(f"{name}.bias"))

    def embed(text, *codes):
        x = linear("text_projection.linear_fc1", tensors["model.text_embedding.weight"][text])
        return linear("text_projection.linear_fc2", F.silu(x)) + sum(
            tables[k][c] for k, c in enumerate(codes) if c >= 0
        )

    queue = prompt.text_queue.tolist() + [int(prompt.text_queue[-1])] * len(frames)
    rows = [*prompt.rows.tolist(), *([text, *codes] for text, codes in zip(queue, frames[:-1], strict=False))]
    hidden = run_qwen3(config, tensors, "model.", torch.stack([embed(*row) for row in rows])[None])[0, -len(frames) :]

    codes, first = torch.tensor(frames), linear("codec_head", hidden)
    for index, logits in enumerate(first):
        seen, penalty = codes[:index, 0].unique(), prompt.repetition_penalty
        logits[seen] = torch.where(logits[seen] > 0, logits[seen] / penalty, logits[seen] * penalty)
        logits[[code for code in range(2048, 3072) if code != 2150 or index < 2]] = -torch.inf
    inputs = torch.stack([hidden, *(tables[k][codes[:, k]] for k in range(15))], 1)
    inputs = linear("code_predictor.small_to_mtp_projection", inputs)
    states = run_qwen3(config["code_predictor_config"], tensors, "code_predictor.model.", inputs)
    scaled = [first / (prompt.first_codebook.temperature or 1)] + [
        linear(f"code_predictor.lm_head.{k}", states[:, k + 1]) / (prompt.other_codebooks.temperature or 1)
        for k in range(15)
    ]
    return torch.stack([x.log_softmax(1)[range(len(frames)), codes[:, k]] for k, x in enumerate(scaled)], 1).numpy()
