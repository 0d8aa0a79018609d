"""Faster CPU layers, plugged into SGLang's linear-method and attention seams."""

from typing import Any

import torch
import torch.nn.functional as F
from sglang.srt.layers.attention.attention_registry import register_attention_backend
from sglang.srt.layers.attention.torch_native_backend import TorchNativeAttnBackend
from sglang.srt.layers.quantization.unquant import UnquantizedLinearMethod
from sglang.srt.server_args import add_attention_backend_choices
from torch import Tensor

from tritone.models.linear import Linear


class CpuLinearMethod(UnquantizedLinearMethod):
    def __init__(self, linear: Linear) -> None:
        self.linear = linear

    def process_weights_after_loading(self, layer: Any) -> None:
        """The weights are packed already."""

    def apply(self, layer: Any, x: Tensor, bias: None = None) -> Tensor:
        return self.linear(x)


@register_attention_backend("tritone_cpu")
class CpuAttention(TorchNativeAttnBackend):
    """Decoding finds each stream's pages once a step, and treats the heads that share keys as one query block."""

    def init_forward_metadata(self, forward_batch: Any) -> None:
        super().init_forward_metadata(forward_batch)
        streams = zip(forward_batch.req_pool_indices.tolist(), forward_batch.seq_lens.tolist(), strict=True)
        self.pages = [self.req_to_token_pool.req_to_token[slot, :length] for slot, length in streams]

    def _run_sdpa_forward_decode(
        self, query: Tensor, output: Tensor, keys: Tensor, values: Tensor, *_: Any, scaling: float, **__: Any
    ) -> None:
        grouped = len(query), 1, keys.shape[1], -1, query.shape[-1]  # [streams, 1, kv heads, group, head_dim]
        attended = []
        for q, pages in zip(query.view(grouped), self.pages, strict=True):
            k, v = (cache.index_select(0, pages).transpose(0, 1)[None] for cache in (keys, values))
            attended.append(F.scaled_dot_product_attention(q, k, v, scale=scaling))
        torch.stack(attended, out=output.view(grouped))


add_attention_backend_choices(["tritone_cpu"])
