"""The gateway's routes, the playground, the command and perf_analyzer's inputs, on a running Triton."""

import asyncio
import json
import subprocess
from pathlib import Path

import httpx
import openai
import pytest
from playwright.sync_api import expect

from tests.gateway.support import Gateway, refusal
from tests.gateway.test_playground import playground
from tests.support.server import TRITONE, wait_until
from tests.test_docs import examples, run_example
from tests.video.support import ENDLESS, PROMPT, SMALL, decode, denoise, play
from tritone.video.plan import plan_clip
from tritone.video.recipe import read_recipe
from tritone_client import limits
from tritone_client.client import AsyncClient
from tritone_client.gateway.app import create_app
from tritone_client.gateway.backend import Backend
from tritone_client.settings import GatewaySettings
from tritone_client.video_request import parse_video_tensors

pytestmark = pytest.mark.xdist_group("video")
VIDEOS = "/v1/videos"


@pytest.fixture(scope="module")
def gateway(studio):
    with Gateway(studio.gateway) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def small(clients):
    return clients["video"].video(PROMPT, **SMALL).data


def test_openais_sdk_creates_polls_downloads_lists_and_deletes(gateway, small):
    videos = openai.OpenAI(base_url=f"{gateway.base_url}/v1", api_key="none", http_client=gateway).videos
    extra = {"num_inference_steps": 4, "seed": 1}
    made = [
        videos.create_and_poll(prompt=PROMPT, model=model, size="96x64", seconds="0.8", extra_body=extra)
        for model in ("sora-2", "video")
    ]
    video = made[0]
    assert (video.status, video.progress, video.size, video.seconds) == ("completed", 100, "96x64", "0.8125")
    assert videos.download_content(video.id).read() == small
    assert gateway.get(f"{VIDEOS}/{video.id}/content", headers={"Range": "bytes=4-7"}).content == b"ftyp"
    assert [each.id for each in videos.list(limit=1, order="asc")][-2:] == [each.id for each in made]
    assert videos.delete(video.id).deleted
    with pytest.raises(openai.NotFoundError):
        videos.retrieve(video.id)


@pytest.mark.parametrize(("language", "code"), examples("video"))
def test_the_examples_in_the_docs(studio, tmp_path, language, code):
    """At a small size."""
    code = code.replace('size="832x448", seconds="4"', 'size="32x32", seconds="0.3"')
    code = code.replace('video("A red fox runs."', 'video("A red fox runs.", width=32, height=32, num_frames=5')
    run_example(studio, tmp_path, language, code)
    assert play((tmp_path / "fox.mp4").read_bytes()).frames.shape == (5, 32, 32, 3)


def test_deleting_stops_the_work_and_an_abort_elsewhere_fails_the_video(gateway, clients):
    paths = [f"{VIDEOS}/{gateway.post(VIDEOS, json={'prompt': PROMPT} | ENDLESS).json()['id']}" for _ in range(2)]
    wait_until(lambda: gateway.get(paths[0]).json()["status"] == "in_progress")
    assert gateway.get(paths[1]).json()["status"] == "queued"
    assert refusal(gateway.get(f"{paths[0]}/content")) == (404, "video_id")
    clients["video"].abort(paths[1].rpartition("/")[2])
    wait_until(lambda: gateway.get(paths[1]).json()["status"] == "failed")
    assert gateway.get(paths[1]).json()["error"]["code"] == "aborted"
    assert gateway.delete(paths[0]).json()["deleted"]
    wait_until(lambda: not clients["video"].describe().open_requests, 5)


def test_sync_answers_with_the_file_and_stops_when_its_caller_leaves(gateway, clients, small):
    response = gateway.post(f"{VIDEOS}/sync", data={"prompt": PROMPT, "fps": 16} | SMALL)
    assert (response.content, response.headers["x-seed"]) == (small, "1")
    saved_on_windows = json.dumps({"prompt": PROMPT} | SMALL).encode("utf-8-sig")
    response = gateway.post(f"{VIDEOS}/sync", content=saved_on_windows, headers={"Content-Type": "application/json"})
    assert response.content == small
    with pytest.raises(httpx.ReadTimeout):
        gateway.post(f"{VIDEOS}/sync", json={"prompt": PROMPT} | ENDLESS, timeout=0.5)
    wait_until(lambda: not clients["video"].describe().open_requests, 5)


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ({"json": {}}, (400, "prompt")),
        ({"json": {"prompt": " "}}, (400, "prompt")),
        ({"json": [PROMPT]}, (400, "body")),
        ({"content": json.dumps({"prompt": PROMPT})}, (400, "body")),
        ({"json": {"prompt": PROMPT, "model": "absent"}}, (404, "model")),
        ({"json": {"prompt": PROMPT, "size": "100x64"}}, (400, "width")),
        ({"json": {"prompt": PROMPT, "size": "96x64", "width": 64}}, (400, "size")),
        ({"json": {"prompt": PROMPT, "model": "h3", "seconds": "4"}}, (400, "seconds")),
        ({"json": {"prompt": PROMPT, "fps": 30}}, (400, "fps")),
        ({"json": {"prompt": PROMPT, "flow_shift": 5}}, (400, "flow_shift")),
        ({"data": {"prompt": PROMPT, "seconds": "nan"}}, (400, "seconds")),
        ({"data": {"prompt": PROMPT}, "files": {"input_reference": b"picture"}}, (400, "input_reference")),
    ],
)
def test_a_bad_request_is_refused_by_field(gateway, sent, expected):
    assert refusal(gateway.post(VIDEOS, **sent)) == expected


def test_a_full_gateway_refuses_until_a_video_expires(studio, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_VIDEOS", 1)
    monkeypatch.setattr(limits, "KEEP_VIDEO_SECONDS", 0.2)

    async def run():
        async with AsyncClient(studio.grpc) as client:
            app = create_app(Backend(GatewaySettings(), client))
            http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
            statuses = [(await http.post(VIDEOS, json={"prompt": PROMPT} | SMALL)).status_code for _ in range(2)]
            await asyncio.wait(app.state.videos.tasks.values(), timeout=60)
            assert not any(Path(app.state.videos.folder.name).iterdir())
            return [*statuses, (await http.post(VIDEOS, json={"prompt": PROMPT} | SMALL)).status_code]

    assert asyncio.run(run()) == [200, 503, 200]


def test_the_playground_makes_plays_and_stops_a_video(gateway, clients):
    with playground(gateway) as page:
        page.get_by_label("Model").select_option("video")
        generate = page.get_by_role("button", name="Generate")
        for label, value in {"Width": 256, "Height": 256, "Frames": 33, "Steps": 200}.items():
            page.get_by_label(label, exact=True).fill(str(value))
        generate.click()
        expect(page.get_by_text("Denoising: step")).to_be_visible()
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_text("Stopped.")).to_be_visible()
        wait_until(lambda: not clients["video"].describe().open_requests, 5)

        page.get_by_label("Model").select_option("h3")
        expect(page.get_by_label("Guidance")).to_be_hidden()
        for label, value in {"Width": 64, "Height": 32, "Steps": 2, "Seed": 7}.items():
            page.get_by_label(label, exact=True).fill(str(value))
        generate.click()
        expect(page.get_by_text("with seed 7")).to_be_visible()
        expect(page.locator("video")).to_have_js_property("videoWidth", 64)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert len(play(download.value.path().read_bytes()).frames) == 124


def command(*arguments, **options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return subprocess.run([TRITONE, "video", PROMPT, *arguments, *flags], capture_output=True, text=True)


def test_the_command_writes_the_file(studio, small, tmp_path):
    result = command(url=studio.grpc, output=tmp_path / "fox é.mp4", **SMALL)
    assert "Wrote 13 frames of 96x64" in result.stderr
    assert (tmp_path / "fox é.mp4").read_bytes() == small


@pytest.mark.slow
def test_fasth3_on_two_ranks_equals_one(folders, tmp_path):
    """The command starts the server. The picture has two of the VAE's tiles."""
    folder, fields = folders("fasth3"), {"width": 288, "height": 64, "seed": 3}
    lossless = {"options": '{"output_format": "lossless"}', "output": tmp_path / "a.mp4"}
    result = command(model=folder, video_ranks=2, **fields, **lossless)
    assert result.returncode == 0, result.stderr
    one_rank = decode(folder, denoise(folder, **fields).latents)
    difference = abs(play((tmp_path / "a.mp4").read_bytes()).frames.astype(int) - one_rank)
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


def test_the_command_refuses_a_size_before_it_loads_the_model(folders, tmp_path):
    result = command(model=folders("wan"), output=tmp_path / "a.mp4", width=100)
    assert result.stderr.startswith("error: INVALID_ARGUMENT: options.width: this model cannot make 100")
    assert (result.returncode, [*tmp_path.iterdir()]) == (1, [])


@pytest.mark.parametrize("name", ["wan", "h3"])
def test_perf_analyzers_inputs_suit_both_families(folders, name):
    inputs = json.loads((Path(__file__).parents[2] / "deploy/perf_analyzer/video.json").read_text())["data"]
    requests = [parse_video_tensors({name: value.encode() for name, (value,) in each.items()}) for each in inputs]
    assert len({plan_clip(request, read_recipe(folders(name))) for request in requests}) == 8
