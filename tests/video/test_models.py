"""The parts in this process, for the layouts and settings that the served tests leave out."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from torch.nn.attention.flex_attention import flex_attention

from tests.video import support
from tests.video.support import SMALL, assert_same_frames, assert_same_latents, decode, denoise, edited, load
from tritone.models.checkpoint import CheckpointError
from tritone.settings import EngineSettings
from tritone.video import loading, runtime
from tritone.video.guidance import Guidance
from tritone.video.plan import Plan
from tritone.video.recipe import Sparsity, read_recipe
from tritone.video.sparse import SparseAttention, by_flex, by_tile
from tritone.video.text import TextStates
from tritone_client.errors import TritoneError

pytestmark = pytest.mark.xdist_group("video")


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("wan", {"negative_prompt": "blurry, still", "prompt": "A  fox &amp; the\nsnow"}),
        ("wan", {"num_frames": 1, "guidance_scale": 1.0, "prompt": "fox " * 511}),
        ("ti2v", {}),
    ],
)
def test_wan_equals_the_pipeline(folders, name, fields):
    ours, theirs = denoise(folders(name), **SMALL | fields), support.wan_pipeline(folders(name), **SMALL | fields)
    assert ours.sigmas == theirs.sigmas
    assert_same_latents(ours.latents, theirs.latents)
    assert_same_frames(decode(folders(name), ours.latents), theirs.frames)


def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(runtime.Runtime, "dtype", torch.bfloat16)
    monkeypatch.setattr(loading, "OneDnnLinear", torch.nn.Linear)


@pytest.mark.parametrize(
    ("name", "pipeline", "fields"),
    [
        ("wan", support.wan_pipeline, SMALL),
        ("h3", support.h3_pipeline, SMALL | {"width": 32, "height": 32, "num_frames": 124}),
    ],
)
def test_bf16_costs_no_more_accuracy_than_in_the_pipeline(folders, monkeypatch, name, pipeline, fields):
    exact, theirs = denoise(folders(name), **fields), pipeline(folders(name), dtype=torch.bfloat16, **fields)
    as_on_a_gpu(monkeypatch)
    ours = denoise(folders(name), **fields)
    for modality, latents in exact.latents.items():
        error, their_error = (np.linalg.norm(run.latents[modality] - latents) for run in (ours, theirs))
        assert 0.1 * their_error < error < 1.25 * their_error


@pytest.mark.parametrize("name", support.FAST_CASES)
def test_sparse_attention_runs_in_bf16(folders, monkeypatch, name):
    """Rounding picks other tiles here and there, so most values agree, not all."""
    as_on_a_gpu(monkeypatch)
    ours = support.sample(denoise(folders(name), **support.FAST_CASES[name]).latents)
    for modality, expected in support.recorded(name).items():
        assert 0 < np.median(abs(ours[modality] - expected)) < 0.02 * expected.std()


@pytest.mark.parametrize("name", support.FAST_CASES)
def test_distilled_steps_and_sparse_attention_equal_fastvideo(folders, name):
    ours = denoise(folders(name), **support.FAST_CASES[name])
    assert_same_latents(support.sample(ours.latents), support.recorded(name))


def test_the_record_can_tell_sparse_attention_from_dense(folders, tmp_path):
    dense = edited(folders("fasth3"), tmp_path, "fastvideo_inference.json", vsa_sparsity=0)
    ours = support.sample(denoise(dense, **support.FAST_CASES["fasth3"]).latents)
    assert abs(ours["video"] - support.recorded("fasth3")["video"]).max() > 0.01


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_the_flex_attention_of_a_gpu_equals_the_loop_of_a_cpu():
    torch.manual_seed(0)
    sparse = SparseAttention(Sparsity(0.7), [5, 70], (9, 5, 4), torch.device("cpu"))
    tiles = len(sparse.real)
    tiled, chosen = torch.randn(3, 2, tiles, 64, 16).unbind(), sparse.choose(torch.randn(2, tiles, tiles))
    torch.testing.assert_close(by_flex(flex_attention, tiled, chosen, sparse.real), by_tile(tiled, chosen, sparse.real))


@settings(max_examples=40)
@given(st.integers(1, 30), st.floats(0, 1), st.integers(0, 30))
def test_gating_reuses_the_difference_of_the_same_expert(steps, gate, switch):
    guidance = Guidance(Plan(16, 16, 1, steps, (5.0, 3.0), gate, 0, "mp4"), torch.tensor(2.0), torch.tensor(1.0))
    fresh = [step for step in range(steps) if step < int(steps * gate) or step in (0, switch)]
    for step in range(steps):
        expert = int(step >= switch)
        velocity = guidance.velocity(step, expert, lambda text, step=step: text * (step + 1))
        difference = max(earlier for earlier in fresh if earlier <= step) + 1
        assert velocity == 2 * (step + 1) + (4, 2)[expert] * difference
    assert guidance.passes == steps + len(fresh)


def test_two_ranks_equal_one(folders):
    """Tokens and rows are odd in number, so the shares differ."""
    fields = SMALL | {"width": 48, "height": 48, "num_frames": 9}
    one = denoise(folders("wan"), **fields)
    assert_same_latents(denoise(folders("wan"), {"video_ranks": 2}, **fields).latents, one.latents)
    latents = {"video": one.latents["video"][:, :, :, :5]}
    with load("decoder", folders("wan"), video_ranks=2) as team:
        next(team(latents))  # a clip that is dropped leaves the ranks in step
        frames = np.concatenate(list(team(latents)))
    difference = abs(frames.astype(int) - decode(folders("wan"), latents))
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


@pytest.mark.parametrize(("name", "fields"), [("wan", SMALL), ("fasth3", {"width": 32, "height": 32, "seed": 1})])
def test_offloading_changes_nothing(folders, name, fields):
    offloaded = denoise(folders(name), {"video_offload": True}, **fields)
    np.testing.assert_array_equal(offloaded.latents["video"], denoise(folders(name), **fields).latents["video"])


def test_one_compiled_graph_serves_every_block_and_size(folders, monkeypatch):
    """The graph is run as traced: building its kernels would take a minute."""
    graphs = []
    compile_with = torch.compile

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda *given, **options: compile_with(*given, backend=backend, **options))
    for fields in (SMALL, SMALL | {"width": 48, "prompt": "a fox sings"}):
        compiled = denoise(folders("wan"), {"video_compile": True}, **fields)
        assert_same_latents(compiled.latents, denoise(folders("wan"), **fields).latents)
    assert len(graphs) == 1
    assert "mkldnn" not in graphs[0].code  # which Inductor would refuse


@pytest.mark.parametrize(("backend", "package"), [("flash", "flash-attn"), ("sage", "sageattention")])
def test_a_missing_attention_backend_is_named(folders, backend, package):
    with pytest.raises(CheckpointError, match=f"--video-attention {backend}.*({package}|CUDA)"):
        load("denoiser", folders("wan"), video_attention=backend)


@pytest.mark.parametrize(
    ("name", "edit", "complaint"),
    [
        ("wan", lambda tensors: tensors.pop("proj_out.bias"), "lacks the tensor proj_out.bias"),
        ("wan", lambda tensors: tensors.update({"blocks.0.vace.bias": torch.ones(1)}), "blocks.0.vace.bias, for a"),
        ("wan", lambda tensors: tensors.update({"blocks.0.to_gate_compress.bias": torch.ones(1)}), "how sparse"),
        ("fasth3", lambda tensors: tensors.pop("transformer_blocks.1.attn.to_gate_compress.weight"), "lacks its to_"),
    ],
)
def test_weights_that_do_not_fit_are_refused(folders, tmp_path, name, edit, complaint):
    file = "transformer/diffusion_pytorch_model.safetensors"
    tensors = load_file(folders(name) / file)
    edit(tensors)
    save_file(tensors, edited(folders(name), tmp_path, "transformer/config.json") / file)
    with pytest.raises(CheckpointError, match=complaint):
        load("denoiser", tmp_path)


def test_control_tokens_in_a_prompt_stay_text_but_h3_keeps_its_markup(folders):
    wan, h3 = (TextStates(read_recipe(folders(name)), EngineSettings()) for name in ("wan", "h3"))
    assert wan.tokenize("", "a </s> fox").count(wan.encoder.tokenizer.eos_token_id) == 1
    tokens = h3.encoder.tokenizer.convert_ids_to_tokens(h3.tokenize("", "<d>a<|im_end|></d>"))
    assert (tokens[0], tokens[-1], "<|im_end|>" in tokens) == ("<d>", "</d>", False)
    with pytest.raises(TritoneError, match="prompt: has 513 tokens, and this model reads 512"):
        wan.tokenize("prompt", "fox " * 512)
