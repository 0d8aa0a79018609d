"""H3's VAEs. The picture is decoded 17 frames at a time, in overlapping tiles that the ranks share."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKLMiniMaxH3, AutoencoderKLMiniMaxH3Audio
from torch import Tensor

from tritone.models.diagnostics import watch_modules
from tritone.video.family import Latents, Sound
from tritone.video.h3 import CHUNK_FRAMES, CHUNK_LATENTS, PIXELS_PER_LATENT
from tritone.video.loading import load_model
from tritone.video.recipe import Recipe
from tritone.video.runtime import Runtime

PIXEL_MEAN, PIXEL_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
WINDOW_LATENTS = CHUNK_LATENTS + 2  # a chunk is decoded with the start of the next, and fades into it
FILLER = 3  # a latent decodes to four frames, but a chunk's first holds only one


class H3Decoder:
    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.runtime = runtime
        self.vae, _ = load_model(AutoencoderKLMiniMaxH3, recipe.folder / "vae", torch.float32)
        self.audio_vae, _ = load_model(AutoencoderKLMiniMaxH3Audio, recipe.folder / "audio_vae", torch.float32)
        for name, vae in {"vae": self.vae, "audio_vae": self.audio_vae}.items():
            del vae.encoder
            watch_modules(name, vae.to(runtime.device))

    def scaled(self, latents: np.ndarray, config: Any) -> Tensor:
        channels = np.moveaxis(latents, 1, -1) * np.float32(config.latents_std) + np.float32(config.latents_mean)
        return self.runtime.upload(channels).movedim(-1, 1)

    @torch.inference_mode()
    def sound(self, latents: Latents) -> Sound:
        samples = self.audio_vae.decode(self.scaled(latents["audio"], self.audio_vae.config)).sample
        return Sound(samples[:, 0].cpu().numpy(), self.audio_vae.config.sampling_rate)

    def decode_window(self, latents: Tensor) -> Tensor:
        """[frames, height, width, RGB]"""
        vae, ranks, scale = self.vae, self.runtime.ranks, PIXELS_PER_LATENT
        (tops, (height, *_), row_overlaps), (lefts, (width, *_), column_overlaps) = (
            vae._split_tiles(size * scale, vae.tile_sample_min_height, vae.tile_sample_min_overlap_height)
            for size in latents.shape[3:]
        )
        corners = torch.tensor([*product(tops, lefts)]) // scale
        ours = ranks.share(corners, 0).tolist()
        tiles = latents.new_empty(len(ours), 3, 4 * latents.shape[2], height, width)
        for index, (top, left) in enumerate(ours):
            tile = latents[..., top : top + height // scale, left : left + width // scale]
            tiles[index] = vae.decoder(vae.post_quant_conv(tile))[0]
        tiles = ranks.gather(tiles, 0, ranks.sizes(len(corners))).unflatten(0, (len(tops), len(lefts)))
        return vae._stitch_tiles(tiles, row_overlaps, column_overlaps).movedim(0, -1)

    def __call__(self, latents: Latents) -> Iterator[np.ndarray]:
        video, overlap = latents["video"], None
        for start in range(0, video.shape[2] - 2, CHUNK_LATENTS):
            window = self.decode_window(self.scaled(video[:, :, start : start + WINDOW_LATENTS], self.vae.config))
            _, frames, _, ahead = window.tensor_split([FILLER, FILLER + CHUNK_FRAMES, 2 * FILLER + CHUNK_FRAMES])
            if overlap is not None:
                fade = torch.arange(len(overlap), device=overlap.device).view(-1, 1, 1, 1) / len(overlap)
                frames[: len(overlap)] = overlap.lerp(frames[: len(overlap)], fade)
            overlap = ahead
            yield as_pixels(frames)
        yield as_pixels(ahead)


def as_pixels(frames: Tensor) -> np.ndarray:
    colours = frames * frames.new_tensor(PIXEL_SPREAD) + frames.new_tensor(PIXEL_MEAN)
    return (colours.clamp(0, 1) * 255).round().byte().contiguous().cpu().numpy()


PART = H3Decoder
