"""What the codec reports. As the last stage, it sees what listeners get."""

import time
from collections.abc import Mapping

from tritone.speech.playback import Playback, Stream
from tritone.stages.metrics import Histogram, Metric, outcome_counter
from tritone.stages.stub import ensemble_name, log_request

OUTCOMES = "stop", "length", "loop", "abort", "error", "deadline", "refused"
LATENCIES = 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2, 5, 10, 30
FACTORS = 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 3, 10


class CodecMetrics:
    """Each update is a round trip to the server, so they are gathered and made a few times a second."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        self.ensemble, self.ended = ensemble_name(arguments), list[tuple[Stream, str]]()
        self.outcomes = {outcome: outcome_counter(arguments, outcome) for outcome in OUTCOMES}
        self.first_audio = Histogram(arguments, "first_audio_seconds", LATENCIES)
        self.real_time_factor = Histogram(arguments, "real_time_factor", FACTORS)
        self.underruns = Metric(arguments, "underruns_total")
        self.audio = Metric(arguments, "audio_seconds_total")
        self.open = Metric(arguments, "requests_open")
        self.slots_used = Metric(arguments, "slots_used")
        self.model_cpu = Metric(arguments, "model_cpu_seconds_total")

    def record(self, stream: Stream, outcome: str) -> None:
        stream.timings["total"] = time.monotonic() - stream.delivery.received
        self.ended.append((stream, outcome))

    def update(self, playback: Playback) -> None:
        ended, self.ended = self.ended, []
        for stream, outcome in ended:
            timings, seconds = stream.timings, stream.outlet.seconds
            facts = {f"{name}_s": value for name, value in timings.items()} | {"audio_s": seconds}
            log_request(self.ensemble, stream.id, finish_reason=outcome, underruns=stream.underruns, **facts)
            if "first_audio" in timings and not (stream.delivery.batch or stream.delivery.live):
                self.first_audio.observe(timings["first_audio"])
                self.real_time_factor.observe(timings["total"] / seconds)
        for name, counter in self.outcomes.items():
            counter.add(sum(outcome == name for _, outcome in ended))
        self.underruns.add(sum(stream.underruns for stream, _ in ended))
        self.audio.add(sum(stream.outlet.seconds for stream, _ in ended))
        self.open.set(len(playback.streams))
        self.slots_used.set(playback.vocoder.slots_in_use)
        self.model_cpu.set(playback.vocoder.stopwatch.seconds)
