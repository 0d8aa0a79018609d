"""Overload, faults and shutdown, on a server that the last test stops."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import grpc
import httpx
import numpy as np
import psutil
import pytest
import tritonclient.grpc as grpcclient
from tritonclient.grpc import service_pb2_grpc
from tritonclient.utils import InferenceServerException

from tests.ensemble.test_interfaces import inputs
from tests.support.chaos import Chaos, memory_mb
from tests.support.checkpoints import edit_tensors, write_named
from tests.support.server import FRAME, Speech, request, serve, stubs, wait_until
from tritone_client.connection import Connection
from tritone_client.errors import TritoneError

STREAMS, WAITING = 12, 4
ENDLESS = {"seed": 1, "top_k": 5, "max_new_tokens": 3000}


@pytest.fixture(scope="module")
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.received += self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = b""
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, collector):
    folder = write_named(tmp_path_factory.mktemp("faults"), "custom_voice-0b6").folder
    ryan = 3061
    edit_tensors(folder, lambda tensors: tensors["talker.model.codec_embedding.weight"][ryan].fill_(float("nan")))
    flags = f"--max-streams={STREAMS}", f"--max-waiting={WAITING}", "--hang-seconds=8", "--drain-seconds=120"
    with serve(folder, *flags, f"--otlp-url=http://127.0.0.1:{collector.server_port}/v1/traces") as served:
        served.web = httpx.Client(base_url=f"http://{served.gateway}", trust_env=False, timeout=60)
        served.usual = served.speak(seed=1, max_new_tokens=4).codes
        yield served


def health(server):
    with suppress(httpx.TransportError):
        return server.web.get("/health").status_code


def child(server, word):
    return next(process for process in psutil.Process(server.process.pid).children() if word in process.cmdline()[0:4])


def test_output_that_is_not_finite_fails_alone(server):
    healthy = server.stream(voice="serena", seed=1, max_new_tokens=60)
    first = next(healthy)
    with pytest.raises(TritoneError, match=r"^INTERNAL: .*not finite"):
        server.speak(voice="ryan")
    assert Speech([first, *healthy]).codes == server.speak(voice="serena", seed=1, max_new_tokens=60).codes
    server.wait_until_idle()


def test_the_log_has_each_stages_time_and_no_text(server):
    stream_id = server.speak("A private matter.", max_new_tokens=2).info["id"]
    wait_until(lambda: stream_id in server.log)
    (line,) = (json.loads(line) for line in server.log.splitlines() if stream_id in line)
    assert 0 < line["preprocess_s"] < line["first_audio_s"] <= line["total_s"] > line["decoder_s"] > line["queue_s"]
    assert "private" not in server.log


def test_a_trace_passes_through_the_gateway(server, collector):
    trace_id = "4bf92f3577b34da6a3ce929d0e0e4736"
    headers = {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}
    assert server.web.post("/v1/audio/speech", json={"input": "a", "max_new_tokens": 1}, headers=headers).is_success
    wait_until(lambda: trace_id.encode() in collector.received and b"speech_codec" in collector.received, seconds=30)


def test_deadlines_of_both_kinds_are_honoured(server):
    with pytest.raises(TritoneError, match=r"^DEADLINE_EXCEEDED"):
        server.speak(timeout_s=0.3, **ENDLESS)
    tensors = inputs(grpcclient, text="a", options=json.dumps(ENDLESS))
    with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
        grpcclient.InferenceServerClient(server.grpc).infer("speech_whole", tensors, timeout=300_000)
    server.wait_until_idle()


def test_at_four_times_its_capacity_each_request_completes_or_is_refused_at_once(server):
    def attempt(seed):
        try:
            return len(server.speak(seed=seed % 2, max_new_tokens=40).codes), time.monotonic()
        except TritoneError as error:
            return error.code, time.monotonic()

    with ThreadPoolExecutor(count := 4 * (STREAMS + WAITING)) as pool:
        outcomes = sorted(pool.map(attempt, range(count)), key=lambda outcome: outcome[1])
    admitted = STREAMS + WAITING
    assert [outcome for outcome, _ in outcomes] == ["UNAVAILABLE"] * (count - admitted) + [40] * admitted
    wait_until(lambda: server.total("requests_total", finish_reason="refused") == count - admitted)
    server.wait_until_idle()


def test_two_thousand_requests_with_aborts_disconnects_and_bad_input_leave_nothing(server):
    chaos = Chaos(server.grpc, server.gateway, streams=STREAMS)
    outcomes = chaos.run(500)
    warm = memory_mb(server.process.pid)
    outcomes += chaos.run(1500)
    server.wait_until_idle()
    print(outcomes, warm, memory_mb(server.process.pid))
    assert outcomes.total() == 2000
    assert min(outcomes[name] for name in ("whole", "aborted", "disconnected", "invalid")) > 300
    assert server.connection.describe().open_requests == 0
    assert memory_mb(server.process.pid) - warm < 30
    assert "Restarting" not in server.log


def test_a_killed_gateway_comes_back_and_triton_plays_on(server):
    stream = server.stream(seed=1, max_new_tokens=30)
    first, gateway = next(stream), child(server, "tritone_client.gateway")
    gateway.kill()
    assert len(Speech([first, *stream]).codes) == 30
    wait_until(lambda: not gateway.is_running() and health(server) == 200, seconds=60)


@pytest.mark.parametrize(
    "victim",
    [
        "decoder",
        "hung codec",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("preprocess", "codec")),
        "triton",
    ],
)
def test_a_fault_ends_open_streams_and_service_returns(server, victim):
    stream, stages = server.stream(**ENDLESS), stubs(server.process.pid)
    next(stream)
    if victim == "hung codec":
        stages["speech_codec"].suspend()
    else:
        (stages.get(f"speech_{victim}") or stages["speech_codec"].parent()).kill()
    with pytest.raises(TritoneError, match=r"^(UNAVAILABLE|INTERNAL)"):
        list(stream)
    wait_until(lambda: health(server) == 503)
    wait_until(lambda: health(server) == 200, seconds=180)
    wait_until(lambda: reachable(server))
    assert server.speak(seed=1, max_new_tokens=4).codes == server.usual
    assert not any(stage.is_running() and stage.status() != psutil.STATUS_ZOMBIE for stage in stages.values())


def reachable(server):
    with suppress(TritoneError):
        return server.connection.describe()


def test_a_drain_refuses_new_requests_and_loses_no_chunk(server):
    fields = {"seed": 1, "top_k": 5, "max_new_tokens": 200, "trim_silence": False}
    # Without probing for bandwidth, gRPC's window stays at 64 kB, so the rest waits in Triton until it is read.
    slow = Connection(server.grpc)
    slow.stub = service_pb2_grpc.GRPCInferenceServiceStub(
        grpc.insecure_channel(server.grpc, [("grpc.http2.bdp_probe", 0)])
    )
    stream = slow.stream(request("a", **fields))
    first = next(stream)
    with server.web.stream("POST", "/v1/audio/speech", json={"input": "a", "response_format": "pcm"} | fields) as web:
        server.process.terminate()
        wait_until(lambda: server.connection.describe().draining)
        with pytest.raises(TritoneError, match=r"^UNAVAILABLE: .*shutting down"):
            server.speak()
        wait_until(lambda: health(server) != 200)
        heard = np.frombuffer(web.read(), np.int16)
    time.sleep(6)
    speech = Speech([first, *stream])
    assert len(heard) == len(speech.audio) == 200 * FRAME
    assert server.process.wait(60) == 0
