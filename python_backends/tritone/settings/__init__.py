"""Every setting. Each is a flag of `tritone` and a TRITONE_* variable."""

import os
from pathlib import Path
from typing import Literal

from pydantic import DirectoryPath, Field, NonNegativeInt, PositiveFloat, PositiveInt

from tritone.settings.diagnostics import DiagnosticSettings
from tritone.settings.video import VideoSettings
from tritone_client.errors import invalid
from tritone_client.settings import GatewaySettings, Several, StoreSettings, listed

DEFAULT_CHECKPOINT = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
STREAMS = {"cpu": 32, "cuda": 128}
KV_POSITIONS = {"cpu": 6144, "cuda": 65_536}  # of Qwen3-TTS: 1.4 GB in fp32, 7.5 GB in bf16


class EngineSettings(DiagnosticSettings, VideoSettings, StoreSettings):
    """What the stages need. In a model's config.pbtxt, a parameter of the same name overrides the variable."""

    max_streams: PositiveInt | None = Field(
        None, description="Streams that each model decodes at once. Default: its share of 32, or of 128 on CUDA."
    )
    kv_positions: int | None = Field(
        None, ge=256, description="Each model's KV cache. Default: its share of 6144, or of 65536 on CUDA."
    )
    max_waiting: NonNegativeInt = Field(64, description="Requests that may wait for each model. More are refused.")
    threads: PositiveInt | None = Field(None, description="CPU threads for the models. Default: one per core.")
    quantize: Literal["int8"] | None = Field(None, description="int8: faster on an x86 CPU, and less exact.")
    gpu: NonNegativeInt | None = Field(None, description="Which of the visible GPUs to use. Default: the first.")
    gpu_memory_gb: PositiveFloat | None = Field(None, description="The most GPU memory that any one stage may take.")
    weights_dir: DirectoryPath | None = Field(
        None, description="Let any client swap in the weights of a folder under this one. Default: nobody can."
    )

    def gpu_variables(self) -> dict[str, str]:
        if self.gpu is None:
            return {}
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible is not None and self.gpu >= len(listed(visible)):
            raise invalid("--gpu", f"CUDA_VISIBLE_DEVICES={visible} has no GPU {self.gpu}")
        return {"CUDA_VISIBLE_DEVICES": listed(visible)[self.gpu] if visible else str(self.gpu)}


class StageSettings(EngineSettings):
    model: str = DEFAULT_CHECKPOINT
    weights_name: str | None = None  # what responses and metrics call it; by default, `model`
    grpc_address: str = "127.0.0.1:8001"  # Triton's own, at which speech_whole calls the ensemble
    drain_file: Path | None = None  # once it exists, new requests are refused
    models_on_device: PositiveInt = 1  # they divide the default streams and KV cache equally

    def streams_on(self, device_type: str) -> int:
        return self.max_streams or max(STREAMS[device_type] // self.models_on_device, 1)

    def open_limit(self, device_type: str) -> int:
        return self.streams_on(device_type) + self.max_waiting

    def share_of_kv_positions(self, device_type: str) -> int:
        return KV_POSITIONS[device_type] // self.models_on_device


class LaunchSettings(EngineSettings):
    model: Several = Field(
        [DEFAULT_CHECKPOINT], description="[NAME=]CHECKPOINT: a hub name with an optional @revision, a folder, or demo."
    )
    tritonserver: Path | None = Field(None, description="A tritonserver binary to run instead of the bundled one.")


class ServerSettings(GatewaySettings, LaunchSettings):
    triton_host: str = Field("127.0.0.1", description="Triton's address. Any but loopback needs --tritonserver.")
    http_port: int = Field(8000, ge=1, le=65_535, description="Triton's HTTP port.")
    grpc_port: int = Field(8001, ge=1, le=65_535, description="Triton's gRPC port.")
    metrics_port: int = Field(8002, ge=1, le=65_535, description="Triton's Prometheus port.")
    hang_seconds: PositiveFloat | None = Field(
        None, description="Restart Triton when a stage is silent for this long. Default: 10 on CUDA, 60 on a CPU."
    )
    otlp_url: str | None = Field(
        None, description="Where Triton sends OpenTelemetry traces: http://HOST:4318/v1/traces."
    )
