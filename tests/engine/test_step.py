"""What a CUDA graph demands of the decoding step, shown without a GPU."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.support.checkpoints import write_variant
from tritone.engine.slots import SlotTables, Span
from tritone.models.graphs import GraphedBySlots
from tritone.models.higgs.frame_model import HiggsFrameModel
from tritone.models.prompt import Sampling
from tritone.models.qwen3_tts.talker import Talker
from tritone.models.replacement import overwrite
from tritone.models.weights import TensorFiles, Weights
from tritone.speech.family import family_of
from tritone.synthetic import higgs
from tritone.synthetic.qwen3_tts import write_configs
from tritone.synthetic.random_tensors import Wishlist

STREAMS, CONTEXT = 6, 16


@pytest.fixture(scope="module", params=["custom_voice-1b7", "higgs"])
def model(checkpoints, request):
    """In bf16, which takes the same code paths as on CUDA."""
    checkpoint = checkpoints(request.param)
    weights = Weights(TensorFiles(checkpoint.folder), torch.device("cpu"), torch.bfloat16)
    return family_of(checkpoint).build_frame_model(weights, checkpoint.config)


def occupied(model, slots):
    """Tables in which each of `slots` holds a different job."""
    tables = SlotTables(model, STREAMS, CONTEXT)
    spans = []
    for slot in slots:
        sampling = Sampling(temperature=slot % 3 * 0.7, top_k=10 * slot, top_p=1 - slot / 20)
        prompt = replace(model.idle_prompt, seed=slot, text_queue=np.arange(slot + 1), first_codebook=sampling)
        generated = np.full((slot, prompt.rows.shape[1]), slot)
        spans.append(Span(replace(prompt, other_codebooks=sampling), generated, slot, start=0, length=1))
    tables.restore(spans)
    return tables


def decode_step(tables, hidden, slots):
    """The decode branch of FrameDecoder.forward, with an addition in place of SGLang's backbone."""
    return tables.step(hidden + tables.model.embed(tables.rows(slots)), slots)


def hidden_states(model, count, seed=0):
    return torch.randn(count, model.backbone.width, generator=torch.Generator().manual_seed(seed)).bfloat16()


def assert_same_jobs(tables, expected):
    for name, table in tables.tables.items():
        assert torch.equal(table[1:], expected.tables[name][1:]), name


class DeviceOnly(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        on_host = [x for x in tree_leaves((args, kwargs, result)) if torch.is_tensor(x) and x.device.type != "meta"]
        assert not on_host, f"{operator} touches host memory"
        return result


@pytest.mark.parametrize("size", ["0b6", "1b7", "higgs"])
def test_the_step_needs_no_values_and_no_host_memory(tmp_path, size):
    """Meta tensors have no values, so a sync or a shape that depends on one raises. Real sizes, in bf16."""
    weights = replace(Wishlist().weights, dtype=torch.bfloat16)
    if size == "higgs":
        model = HiggsFrameModel(weights, higgs.model_config(higgs.REAL))
    else:
        model = Talker(weights, write_configs(tmp_path, "custom_voice", size, tiny=False).config)
    tables = occupied(model, [1, 2])
    hidden = torch.empty(4, model.backbone.width, dtype=torch.bfloat16, device="meta")
    slots = torch.empty(4, dtype=torch.long, device="meta")
    with DeviceOnly():
        logits = decode_step(tables, hidden, slots)
    assert (logits.shape, logits.dtype) == ((4, 4), torch.float32)


def test_a_recorded_step_replays_on_other_jobs(model):
    """Like a CUDA graph, the recording keeps its operators and the addresses of the tables."""
    tables = occupied(model, [1, 2, 3])
    recording = make_fx(lambda hidden, slots: decode_step(tables, hidden, slots))(
        hidden_states(model, 3), torch.tensor([1, 2, 3])
    )
    eager, slots = occupied(model, [4, 5, 6]), torch.tensor([6, 4, 5])
    for name, table in tables.tables.items():
        table.copy_(eager.tables[name])
    for seed in range(1, 5):
        hidden = hidden_states(model, 3, seed)
        assert torch.equal(recording(hidden, slots), decode_step(eager, hidden, slots))
        assert_same_jobs(tables, eager)


def test_padding_changes_no_job_however_long_it_runs(model):
    padded, plain = occupied(model, [2, 3, 5]), occupied(model, [2, 3, 5])
    slots = torch.tensor([5, 2])  # slot 3 is not in the batch and must not move
    for seed in range(CONTEXT + 4):  # past the end of the text queue
        hidden = hidden_states(model, 2, seed)
        garbage = torch.full((3, hidden.shape[1]), [torch.nan, torch.inf, 1e30, 0][seed % 4]).bfloat16()
        logits = decode_step(padded, torch.cat([hidden, garbage]), torch.cat([slots, torch.zeros(3, dtype=torch.long)]))
        assert torch.equal(logits[:2], decode_step(plain, hidden, slots))
        assert_same_jobs(padded, plain)


def test_graphs_after_a_prefill_pad_with_slot_zero(model):
    graphed, plain = occupied(model, range(1, 7)), occupied(model, range(1, 7))

    def capture(compute):
        compute()
        return compute

    step = GraphedBySlots(graphed.step, hidden_states(model, STREAMS), capture)
    assert step.sizes == [1, 2, 4, 6]
    for seed, batch in enumerate([[1, 2, 3, 4, 5, 6], [4, 2, 1], [3], [6, 5, 4, 3, 2]]):
        hidden, slots = hidden_states(model, len(batch), seed), torch.tensor(batch)
        assert torch.equal(step(hidden, slots), plain.step(hidden, slots))
        assert_same_jobs(graphed, plain)


@pytest.mark.parametrize("name", ["custom_voice-1b7", "higgs"])
def test_a_recorded_step_sees_replaced_weights(checkpoints, tmp_path, name):
    def change_all(tensors):
        tensors.update({key: tensor.flip(-1) for key, tensor in tensors.items()})

    def build(folder):
        weights = Weights(TensorFiles(folder), torch.device("cpu"), torch.bfloat16)
        return family_of(checkpoint).build_frame_model(weights, checkpoint.config)

    checkpoint, slots = checkpoints(name), torch.tensor([1, 2, 3])
    old, new = build(checkpoint.folder), build(write_variant(checkpoint, tmp_path, change_all))
    tables, hidden = occupied(old, slots.tolist()), hidden_states(old, 3)
    recording = make_fx(lambda hidden, slots: decode_step(tables, hidden, slots))(hidden, slots)
    overwrite(old, new)
    eager = occupied(new, slots.tolist())
    for key, table in tables.tables.items():
        table.copy_(eager.tables[key])
    recording(hidden, slots)
    decode_step(eager, hidden, slots)
    assert_same_jobs(tables, eager)


@pytest.mark.parametrize("name", ["custom_voice-1b7", "higgs"])
def test_the_hot_regions_compile_whole_and_once_for_all_batch_sizes(checkpoints, name):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch._dynamo.reset()
    checkpoint, all_slots = checkpoints(name), list(range(1, STREAMS + 1))
    weights = Weights(TensorFiles(checkpoint.folder), torch.device("cpu"), torch.bfloat16)
    compiled, plain = (
        occupied(family_of(checkpoint).build_frame_model(w, checkpoint.config), all_slots)
        for w in (replace(weights, compiler=backend), weights)
    )

    @torch.no_grad()
    def graphs_after(batch):
        for tables in (compiled, plain):
            tables.step(hidden_states(plain.model, batch), torch.tensor(all_slots[:batch]))
        assert torch.equal(compiled.tables["row"], plain.tables["row"])
        return len(graphs)

    with ThreadPoolExecutor(1) as scheduler:  # which has not the settings of the thread that built the model
        counts = list(scheduler.map(graphs_after, (6, 5, 1, 4, 3, 2)))
    assert 2 <= counts[2] == counts[-1]
