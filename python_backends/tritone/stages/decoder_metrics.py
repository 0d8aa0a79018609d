"""What the decoder reports, a few times a second."""

from collections.abc import Callable, Mapping

from tritone.dispatch.dispatcher import Dispatcher
from tritone.stages.metrics import Metric, outcome_counter


class DecoderMetrics:
    def __init__(self, arguments: Mapping[str, str], dispatcher: Dispatcher, names: Mapping[str, str]) -> None:
        engine, capacity, tally = dispatcher.engine, dispatcher.capacity, dispatcher.tally
        self.engine, self.load = engine, engine.load
        self.sources: dict[Metric, Callable[[], float]] = {}
        self.refusals = outcome_counter(arguments, "refused")

        def follow(name: str, source: Callable[[], float], **labels: str) -> None:
            self.sources[Metric(arguments, name, **labels)] = source

        follow("build_info", lambda: 1, **names)
        follow("slots", lambda: capacity.streams)
        follow("slots_used", lambda: self.load.running)
        follow("streams_waiting", lambda: self.load.waiting + dispatcher.waiting)
        follow("batch_size", lambda: self.load.batch_size)
        follow("kv_positions", lambda: capacity.kv_positions)
        follow("kv_positions_used", lambda: self.load.kv_positions)
        follow("steps_total", lambda: engine.scheduler.forward_ct)
        follow("prompt_rows_total", lambda: tally["prompt_tokens"])
        follow("cached_rows_total", lambda: tally["cached_tokens"])
        follow("runaways_total", lambda: tally["length"], reason="length")
        follow("runaways_total", lambda: tally["loop"], reason="loop")
        follow("retries_total", lambda: tally["retries"])
        follow("model_cpu_seconds_total", lambda: engine.scheduler.stopwatch.seconds)
        follow("scheduler_cpu_seconds_total", lambda: engine.cpu_seconds)
        self.update()

    def update(self) -> None:
        if not self.engine.stopped:
            self.load = self.engine.load
            for metric, source in self.sources.items():
                metric.set(source())
