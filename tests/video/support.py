"""Tiny video checkpoints, diffusers' own pipelines on them, and Tritone's parts without a server."""

import io
import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import torch
from safetensors.torch import load_file, save_file

from tritone.settings import EngineSettings
from tritone.synthetic import video
from tritone.video.plan import plan_clip
from tritone.video.recipe import read_recipe
from tritone.video.team import Team
from tritone.video.text import TextStates
from tritone_client.video_request import VideoRequest

PROMPT = "a red fox runs through the snow"
RECORD = Path(__file__).parent / "fastvideo.npz"
SMALL = {"width": 96, "height": 64, "num_frames": 13, "num_inference_steps": 4, "seed": 1}
ENDLESS = {"width": 256, "height": 256, "num_frames": 33, "num_inference_steps": 200}
# Sizes at which the tiles of sparse attention are ragged along every axis.
FAST_CASES = {
    "fastwan": {"width": 160, "height": 96, "num_frames": 17, "seed": 5},
    "fasth3": {"width": 160, "height": 64, "num_frames": 124, "seed": 6},
}


def write_experts(folder):
    """Wan 2.2, whose state for the token ~ is not a number."""
    video.write_wan(folder, boundary_ratio=0.8)
    tensors = load_file(file := folder / "text_encoder/model.safetensors")
    vocabulary = [
        piece for piece, _ in json.loads((folder / "tokenizer/tokenizer.json").read_bytes())["model"]["vocab"]
    ]
    tensors["shared.weight"][vocabulary.index("~")] = torch.nan
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, file, {"format": "pt"})
    return folder


WRITERS = {
    "wan": video.write_wan,
    "experts": write_experts,
    "ti2v": lambda folder: video.write_wan(
        folder, video.TINY_WAN | {"vae": video.TINY_WAN["vae"] | video.TI2V_VAE}, expand_timesteps=True
    ),
    "fastwan": lambda folder: video.write_wan(folder, sparse=True, _class_name="WanDMDPipeline"),
    "h3": video.write_h3,
    "fasth3": lambda folder: video.write_h3(folder, sparse=True),
}


def edited(folder, copy, file, **changes):
    """A copy of the checkpoint with changes to one JSON file."""
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    path = copy / file
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))
    return copy


def request(prompt=PROMPT, negative_prompt=None, **options):
    return VideoRequest.checked({"prompt": prompt, "negative_prompt": negative_prompt, "options": options})


def load(module, folder, **settings):
    return closing(Team(module, read_recipe(folder), EngineSettings(**settings)))


def denoise(folder, settings=None, **fields):
    """The last step, with its latents as arrays."""
    recipe, asked = read_recipe(folder), request(**fields)
    plan, text = plan_clip(asked, recipe), TextStates(recipe, EngineSettings(**settings or {}))
    prompt, negative = text(text.tokenize("", asked.prompt)), None
    if plan.guided:
        negative = text(text.tokenize("", asked.negative_prompt or ""))
    with load("denoiser", folder, **settings or {}) as denoiser:
        *_, last = denoiser(plan, prompt, negative)
    latents = {name: tensor.numpy() for name, tensor in last.latents.items()}
    return SimpleNamespace(latents=latents, sigmas=last.sigmas, passes=last.passes)


def decode(folder, latents, **settings):
    with load("decoder", folder, **settings) as decoder:
        return np.concatenate(list(decoder(latents)))


def latents_of(client, **fields):
    return dict(np.load(io.BytesIO(client.video(PROMPT, output_format="latents", **fields).data)))


def wan_pipeline(folder, seed, prompt=PROMPT, dtype=torch.float32, **options):
    """Latents, and frames from 0 to 255 that are not rounded."""
    from diffusers import WanPipeline

    pipeline, latents = WanPipeline.from_pretrained(folder, dtype={"default": dtype, "vae": torch.float32}), {}

    def keep(_pipeline, _step, _timestep, tensors):
        latents["video"] = tensors["latents"].numpy()
        return {}

    generator = torch.Generator().manual_seed(seed)
    frames = pipeline(prompt, generator=generator, callback_on_step_end=keep, **options).frames[0]
    return SimpleNamespace(latents=latents, frames=frames * 255, sigmas={"video": pipeline.scheduler.sigmas.tolist()})


def h3_pipeline(folder, seed, num_inference_steps, prompt=PROMPT, dtype=torch.float32, **options):
    import diffusers
    import transformers

    pipeline = diffusers.MiniMaxH3Blocks().get_workflow("t2va").init_pipeline()
    classes = {
        "tokenizer": transformers.AutoTokenizer,
        "text_encoder": transformers.Qwen3VLForConditionalGeneration,
        "transformer": diffusers.MiniMaxH3Transformer3DModel,
        "vae": diffusers.AutoencoderKLMiniMaxH3,
        "audio_vae": diffusers.AutoencoderKLMiniMaxH3Audio,
        "scheduler": diffusers.MiniMaxH3Scheduler,
        "audio_scheduler": diffusers.MiniMaxH3Scheduler,
    }
    for name, kind in classes.items():
        precision = {"dtype": dtype} if name in ("text_encoder", "transformer") else {}
        pipeline.update_components(**{name: kind.from_pretrained(folder / name, **precision)})
    # The real one needs torchvision. All that it is asked is which tokens are pictures, and none is.
    pipeline.processor = SimpleNamespace(create_mm_token_type_ids=np.zeros_like)
    generator = torch.Generator().manual_seed(seed)
    points = num_inference_steps + 1  # diffusers counts the final 0 as a step
    state = pipeline(prompt=prompt, generator=generator, num_inference_steps=points, output_type="np", **options)
    return SimpleNamespace(
        latents={"video": state.get("latents").numpy(), "audio": state.get("audio_latents").numpy()},
        frames=state.get("videos")[0] * 255,
        sound=state.get("audio")[0].numpy(),
        sigmas={"video": pipeline.scheduler.sigmas.tolist(), "audio": pipeline.audio_scheduler.sigmas.tolist()},
    )


def assert_same_latents(ours, theirs):
    assert ours.keys() == theirs.keys()
    for modality, expected in theirs.items():
        np.testing.assert_allclose(ours[modality], expected, atol=1e-4, rtol=0)


def assert_same_frames(ours, unrounded):
    assert unrounded.std() > 10  # neither blank nor clipped
    np.testing.assert_allclose(ours, unrounded, atol=0.52, rtol=0)


def play(mp4):
    """The frames and their times, and any sound from time 0 on."""
    with av.open(io.BytesIO(mp4)) as file:
        decoded = list(file.decode())
    frames, sounds = ([x for x in decoded if isinstance(x, kind)] for kind in (av.VideoFrame, av.AudioFrame))
    played = SimpleNamespace(times=[frame.time for frame in frames], sound=None)
    played.frames = np.stack([frame.to_ndarray(format="rgb24") for frame in frames])
    if sounds:
        resampler, played.rate = av.AudioResampler("fltp"), sounds[0].rate
        samples = np.concatenate([part.to_ndarray() for sound in sounds for part in resampler.resample(sound)], 1)
        assert sounds[0].time <= 0
        played.sound = samples[:, round(-sounds[0].time * played.rate) :]
    return played


def sample(latents):
    """Every seventh value. Attention makes each depend on all the others."""
    return {modality: np.asarray(values).ravel()[::7] for modality, values in latents.items()}


def recorded(name):
    """What FastVideo made of the checkpoint and its FAST_CASES, as sample() thins it."""
    with np.load(RECORD) as file:
        return {key.partition("/")[2]: file[key] for key in file if key.startswith(f"{name}/")}
