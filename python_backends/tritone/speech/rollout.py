"""The trace of a generation for reinforcement learning, in the form that sglang-omni's training clients read."""

from typing import Any

import numpy as np

from tritone.models.frame_model import FrameModel


def rollout_trace(model: FrameModel, rows: np.ndarray, logprobs: np.ndarray | None) -> dict[str, Any]:
    actions, mask = rows[:, 1:], model.action_mask(rows)
    codebooks = range(actions.shape[1])
    stream = {
        "name": model.stream_name,
        "stage": "tts_engine",
        "modality": "audio",
        "action_type": "discrete",
        "layout": "codebook_2d",
        "flatten_order": "time_major",
        "shape": list(actions.shape),
        "vocab_size": model.vocabulary,
        "actions": actions.tolist(),
        # Seventeen digits each would take the longest trace past gRPC's default limit of 4 MB.
        "logprobs": None if logprobs is None else logprobs.astype(float).round(6).tolist(),
        "action_mask": mask.astype(int).tolist(),
        "deterministic_mask": None,
        "channel_ids": list(codebooks),
        "channel_roles": [f"codebook_{index}" for index in codebooks],
    }
    return {
        "version": 1,
        "model_family": model.family_name,
        "stages": ["tts_engine"],
        "total_action_count": int(mask.sum()),
        "action_streams": [stream],
        "non_action_outputs": [],
    }
