"""The device-side state of the running jobs, indexed by SGLang's request slots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tritone.models.device import upload
from tritone.models.frame_model import FrameModel, Verdict
from tritone.models.prompt import VECTOR, Prompt


@dataclass(frozen=True)
class Span:
    """The positions of one job that a prefill computes."""

    prompt: Prompt
    generated: np.ndarray
    slot: int
    start: int
    length: int

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([self.prompt.rows, self.generated])[self.start : self.start + self.length]


@dataclass(frozen=True)
class Prefill:
    embeddings: Tensor  # [positions, width]
    last_positions: Tensor  # [jobs]
    slots: Tensor  # [jobs]


class SlotTables:
    def __init__(self, model: FrameModel, streams: int, context: int) -> None:
        self.model, self.context, self.device = model, context, model.weights.device
        # Slot 0 belongs to no job but does run, as the padding of a CUDA graph, so it too needs valid values.
        idle = upload(self.states([(model.idle_prompt, model.idle_prompt.rows[:0])]), self.device)
        self.tables = {name: entry.repeat_interleave(streams + 1, 0) for name, entry in idle.items()}
        columns = model.idle_prompt.rows.shape[1]
        self.tables["row"] = torch.zeros(streams + 1, columns, dtype=torch.long, device=self.device)
        self.tables["logprobs"] = torch.zeros(streams + 1, columns - 1, device=self.device)
        self.verdicts = torch.arange(len(Verdict), device=self.device)

    def states(self, jobs: Sequence[tuple[Prompt, np.ndarray]]) -> dict[str, np.ndarray]:
        states = [self.model.slot_state(prompt, generated, self.context) for prompt, generated in jobs]
        return {name: np.stack([state[name] for state in states]) for name in states[0]}

    def restore(self, spans: Sequence[Span]) -> Prefill:
        """First prefill, a further chunk of one, and recovery after preemption are all this."""
        rows = np.concatenate([span.rows for span in spans])
        vectors = [span.prompt.vector for span in spans if span.prompt.vector is not None and VECTOR in span.rows[:, 1]]
        states = self.states([(span.prompt, span.generated) for span in spans])
        staged = upload(
            states
            | {
                "prefill_rows": rows,
                "slots": np.array([span.slot for span in spans]),
                "last_positions": np.cumsum([span.length for span in spans]) - 1,
                "vector_positions": np.flatnonzero(rows[:, 1] == VECTOR),
                "vectors": np.array(vectors, np.float32).reshape(-1, self.model.backbone.width),
            },
            self.device,
        )
        for name in states:
            self.tables[name][staged["slots"]] = staged[name]
        embeddings = self.model.embed(staged["prefill_rows"])
        embeddings.index_add_(0, staged["vector_positions"], staged["vectors"].to(embeddings.dtype))
        return Prefill(embeddings, staged["last_positions"], staged["slots"])

    def rows(self, slots: Tensor) -> Tensor:
        return self.tables["row"][slots]

    def step(self, hidden: Tensor, slots: Tensor) -> Tensor:
        """Sample the next rows. Returns logits from which SGLang's greedy sampler picks each slot's Verdict."""
        return (self.model.step(hidden, self.tables, slots)[:, None] == self.verdicts).float()
