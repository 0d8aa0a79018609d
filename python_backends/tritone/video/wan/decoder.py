"""Wan's VAE decoder, one latent frame at a time. It keeps two frames for each convolution, however long the clip."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKLWan
from torch import Tensor

from tritone.models.diagnostics import watch
from tritone.video.family import Latents
from tritone.video.loading import load_model
from tritone.video.ranks import Ranks
from tritone.video.recipe import Recipe
from tritone.video.runtime import Runtime
from tritone.video.wan.convolution import CausalConvolution, UpsamplingConvolution, channels_last

Histories = dict[object, Tensor]  # of one clip, by layer
Layer = Callable[[Tensor, Histories], Tensor]


def on_frames(module: Any, x: Tensor, **options: Any) -> Tensor:
    """Runs one of diffusers' layers, which take [1, channels, frames, rows, columns]."""
    return channels_last(module(x.transpose(0, 1)[None], **options)[0].transpose(0, 1))


def activated(norm: Any, x: Tensor) -> Tensor:
    lengths = torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp_(min=1e-12)
    return F.silu((x * (norm.scale / lengths)).mul_(norm.gamma.view(-1, 1, 1)), inplace=True)


def residual(block: Any, frames: int, ranks: Ranks) -> Layer:
    first, second = (CausalConvolution(layer, frames, ranks) for layer in (block.conv1, block.conv2))
    norms, shortcut = (block.norm1, block.norm2), block.conv_shortcut

    def run(x: Tensor, histories: Histories) -> Tensor:
        hidden = first(activated(norms[0], x), histories)
        return second(activated(norms[1], hidden), histories).add_(on_frames(shortcut, x))

    return run


class UpBlock:
    """Residual blocks, then twice the rows and columns, and perhaps twice the frames."""

    def __init__(self, block: Any, frames: int, ranks: Ranks) -> None:
        self.residuals = [residual(part, frames, ranks) for part in block.resnets]
        self.shortcut = getattr(block, "avg_shortcut", None)  # Wan 2.2's VAE has one
        (upsampler,) = getattr(block, "upsamplers", None) or [getattr(block, "upsampler", None)]
        self.in_space = upsampler and UpsamplingConvolution(upsampler.resample[1], ranks)
        self.in_time = (
            CausalConvolution(upsampler.time_conv, frames, ranks) if hasattr(upsampler, "time_conv") else None
        )

    def __call__(self, source: Tensor, histories: Histories) -> Tensor:
        x, first = source, self not in histories
        histories[self] = torch.empty(0)
        for layer in self.residuals:
            x = layer(x, histories)
        if self.in_time and first:  # the first frame stays one, and the convolution never sees it
            histories[self.in_time] = torch.zeros_like(x).repeat(2, 1, 1, 1)
        elif self.in_time:
            x = channels_last(self.in_time(x, histories).unflatten(1, (2, -1)).flatten(0, 1))
        if self.in_space:
            x = self.in_space(x)
        return x.add_(on_frames(self.shortcut, source, first_chunk=first)) if self.shortcut else x


class WanDecoder:
    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.runtime, ranks = runtime, runtime.ranks
        vae, _ = load_model(AutoencoderKLWan, recipe.folder / "vae", torch.float32)
        self.config, self.mixer = vae.config, vae.post_quant_conv.to(runtime.device)
        decoder = vae.decoder.to(runtime.device)
        (before, after), (attention,) = decoder.mid_block.resnets, decoder.mid_block.attentions
        # Attention needs whole frames. Up to there the work is small, and every rank does all of it.
        self.layers: list[Layer] = [
            CausalConvolution(decoder.conv_in, 1, Ranks()),
            residual(before, 1, Ranks()),
            lambda x, _: channels_last(ranks.share(on_frames(attention, x), 2)),
            residual(after, 1, ranks),
        ]
        frames = 1
        for block in decoder.up_blocks:
            self.layers.append(up := UpBlock(block, frames, ranks))
            frames *= 2 if up.in_time else 1
        norm = decoder.norm_out
        self.layers += [lambda x, _: activated(norm, x), CausalConvolution(decoder.conv_out, frames, ranks)]

    def sound(self, latents: Latents) -> None:
        return None

    def __call__(self, latents: Latents) -> Iterator[np.ndarray]:
        config, ranks = self.config, self.runtime.ranks
        mean, spread = (np.array(config[name], np.float32)[:, None, None] for name in ("latents_mean", "latents_std"))
        shares = [rows * config.scale_factor_spatial for rows in ranks.sizes(latents["video"].shape[3])]
        histories: Histories = {}
        for latent in np.moveaxis(latents["video"], 2, 0):
            x = on_frames(self.mixer, self.runtime.upload(latent * spread + mean))
            for index, layer in enumerate(self.layers):
                x = watch(f"vae.{index}", layer(x, histories))
            patches = F.pixel_shuffle(x.mT, config.patch_size or 1).mT  # Wan lists a patch's pixels by column
            pixels = (patches.permute(0, 2, 3, 1).clamp(-1, 1) * 127.5 + 127.5).round().byte()
            yield ranks.gather(pixels, 1, shares).contiguous().cpu().numpy()


PART = WanDecoder
