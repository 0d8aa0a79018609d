"""The speaker encoder of the Base checkpoints: an ECAPA-TDNN from a clip to one vector."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.audio_utils import mel_filter_bank

from tritone.models.weights import Weights

FFT_SIZE, HOP = 1024, 256
# Published configs give only enc_dim and sample_rate.
DEFAULTS: dict[str, Any] = {
    "mel_dim": 128,
    "enc_channels": [512, 512, 512, 512, 1536],
    "enc_kernel_sizes": [5, 3, 3, 3, 1],
    "enc_dilations": [1, 2, 3, 4, 1],
    "enc_attention_channels": 128,
    "enc_res2net_scale": 8,
    "enc_se_channels": 128,
}


class ReflectedConv:
    """Over [channels, time], keeping the length."""

    def __init__(self, weights: Weights, inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> None:
        self.weight, self.bias = weights.take("weight", outputs, inputs, kernel), weights.take("bias", outputs)
        self.dilation, self.padding = dilation, dilation * (kernel // 2)

    def __call__(self, x: Tensor) -> Tensor:
        return F.conv1d(
            F.pad(x, (self.padding, self.padding), "reflect"), self.weight, self.bias, dilation=self.dilation
        )


class Res2Block:
    def __init__(self, weights: Weights, config: Mapping[str, Any], index: int) -> None:
        width, groups, narrow = config["enc_channels"][index], config["enc_res2net_scale"], config["enc_se_channels"]
        sizes = width // groups, width // groups, config["enc_kernel_sizes"][index], config["enc_dilations"][index]
        self.enter = ReflectedConv(weights / "tdnn1.conv", config["enc_channels"][index - 1], width)
        self.cascade = [ReflectedConv(weights / "res2net_block.blocks" / i / "conv", *sizes) for i in range(groups - 1)]
        self.leave = ReflectedConv(weights / "tdnn2.conv", width, width)
        self.squeeze = ReflectedConv(weights / "se_block.conv1", width, narrow)
        self.excite = ReflectedConv(weights / "se_block.conv2", narrow, width)

    def __call__(self, x: Tensor) -> Tensor:
        groups = list(self.enter(x).relu().chunk(len(self.cascade) + 1))
        for index, conv in enumerate(self.cascade, 1):
            groups[index] = conv(groups[index] if index == 1 else groups[index] + groups[index - 1]).relu()
        y = self.leave(torch.cat(groups)).relu()
        return x + y * self.excite(self.squeeze(y.mean(1, keepdim=True)).relu()).sigmoid()


def mean_and_deviation(x: Tensor, attention: Tensor | float) -> Tensor:
    """[channels, time] to [2 * channels, 1]."""
    mean = (attention * x).sum(1, keepdim=True)
    variance = (attention * (x - mean).square()).sum(1, keepdim=True)
    return torch.cat([mean, variance.clamp(min=1e-12).sqrt()])


class SpeakerEncoder:
    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        weights, rate, outputs = weights / "speaker_encoder", config["sample_rate"], config["enc_dim"]
        config = DEFAULTS | dict(config)
        filters = mel_filter_bank(FFT_SIZE // 2 + 1, config["mel_dim"], 0, rate / 2, rate, "slaney", "slaney")
        self.mel_filters = weights.place(torch.from_numpy(filters.T))
        sizes = list(zip(config["enc_channels"], config["enc_kernel_sizes"], config["enc_dilations"], strict=True))
        width, narrow = config["enc_channels"][-1], config["enc_attention_channels"]
        self.enter = ReflectedConv(weights / "blocks.0.conv", config["mel_dim"], *sizes[0])
        self.blocks = [Res2Block(weights / "blocks" / index, config, index) for index in range(1, len(sizes) - 1)]
        self.merge = ReflectedConv(weights / "mfa.conv", width, *sizes[-1])
        self.attention_in = ReflectedConv(weights / "asp.tdnn.conv", 3 * width, narrow)
        self.attention_out = ReflectedConv(weights / "asp.conv", narrow, width)
        self.leave = ReflectedConv(weights / "fc", 2 * width, outputs)
        weights.refuse_unread()

    def log_mel(self, samples: Tensor) -> Tensor:
        padded = F.pad(samples[None], [(FFT_SIZE - HOP) // 2] * 2, "reflect")[0]
        window = torch.hann_window(FFT_SIZE, device=samples.device)
        spectrum = torch.stft(padded, FFT_SIZE, HOP, window=window, center=False, return_complex=True)
        magnitude = (torch.view_as_real(spectrum).square().sum(-1) + 1e-9).sqrt()
        return (self.mel_filters @ magnitude).clamp(min=1e-5).log()

    @torch.inference_mode()
    def __call__(self, samples: Tensor) -> Tensor:
        levels = [self.enter(self.log_mel(samples)).relu()]
        for block in self.blocks:
            levels.append(block(levels[-1]))
        x = self.merge(torch.cat(levels[1:])).relu()
        time = x.shape[1]
        context = torch.cat([x, mean_and_deviation(x, 1 / time).expand(-1, time)])
        attention = self.attention_out(self.attention_in(context).relu().tanh()).softmax(1)
        return self.leave(mean_and_deviation(x, attention))[:, 0]
