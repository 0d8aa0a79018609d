"""Tiny random checkpoints, by name."""

import json
import shutil

from safetensors.torch import load_file, save_file

from tritone.synthetic import higgs
from tritone.synthetic.qwen3_tts import write_checkpoint


def edit_tensors(folder, edit):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    edit(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def edit_config(folder, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))


def write_fine_tune(folder):
    """Base as the official fine-tuning script leaves it. Unlike other random weights, it is eager to stop."""
    checkpoint = write_checkpoint(folder, "base", "1b7")

    def tune(tensors):
        for name in [name for name in tensors if name.startswith("speaker_encoder.")]:
            del tensors[name]
        tensors["talker.codec_head.weight"][2150] *= 6

    def rename(config):
        config["tts_model_type"] = "custom_voice"
        config["talker_config"] |= {"spk_id": {"narrator": 3000}, "spk_is_dialect": {"narrator": False}}

    edit_tensors(folder, tune)
    edit_config(folder, rename)
    return checkpoint


def write_named(folder, name):
    """name is TASK-SIZE, fine_tune or higgs."""
    if name == "higgs":
        return higgs.write_checkpoint(folder)
    return write_fine_tune(folder) if name == "fine_tune" else write_checkpoint(folder, *name.split("-"))


def write_variant(checkpoint, folder, edit):
    """What a trainer saves: the config and changed weights."""
    folder.mkdir(exist_ok=True)
    for name in ("config.json", "model.safetensors"):
        shutil.copy(checkpoint.folder / name, folder)
    edit_tensors(folder, edit)
    return folder
