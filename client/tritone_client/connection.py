"""Speech over Triton's gRPC stream."""

import json
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import grpc
import numpy as np
from tritonclient.grpc import InferResult, service_pb2, service_pb2_grpc

from tritone_client.errors import TritoneError
from tritone_client.request import AbortAction, ControlRequest, LoadWeightsAction, SpeechRequest


@dataclass(frozen=True)
class Chunk:
    audio: np.ndarray  # mono, int16; empty while the request waits its turn
    sample_rate: int
    info: dict[str, Any]


def encode(model: str, tensors: Mapping[str, bytes]) -> Any:
    request = service_pb2.ModelInferRequest(model_name=model)
    request.parameters["triton_enable_empty_final_response"].bool_param = True
    for name, value in tensors.items():
        request.inputs.add(name=name, datatype="BYTES", shape=[1])
        request.raw_input_contents.append(len(value).to_bytes(4, "little") + value)
    return request


class Connection:
    """Streams end in band and are read to their end: a gRPC cancel at the wrong moment can crash Triton 2.51."""

    def __init__(self, url: str, model: str = "speech") -> None:
        self.model = model
        self.channel = grpc.insecure_channel(url, options=[("grpc.enable_http_proxy", 0)])
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self.channel)

    @classmethod
    def at(cls, url: str) -> Self:
        """HOST:GRPC_PORT, then optionally /NAME for another ensemble than speech."""
        address, _, model = url.partition("/")
        return cls(address, model or "speech")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def responses(self, request: SpeechRequest | ControlRequest) -> Iterator[Chunk]:
        responses = self.stub.ModelStreamInfer(iter([encode(self.model, request.tensors())]))
        try:
            for response in responses:
                if response.error_message:
                    list(responses)
                    raise TritoneError.from_triton(response.error_message)
                if response.infer_response.outputs:
                    output = InferResult(response.infer_response).as_numpy
                    yield Chunk(output("audio"), int(output("sample_rate")[0]), json.loads(output("info")[0]))
        except grpc.RpcError as failure:
            raise TritoneError(failure.code().name, failure.details()) from None

    def abort(self, stream_id: str) -> None:
        list(self.responses(ControlRequest(options=AbortAction(id=stream_id))))

    def load_weights(self, path: str, weight_version: str | None = None) -> str:
        """Returns the version, once new requests get it."""
        (answer,) = self.responses(ControlRequest(options=LoadWeightsAction(path=path, weight_version=weight_version)))
        return answer.info["weight_version"]

    def stream(self, request: SpeechRequest) -> Generator[Chunk, None, None]:
        """Closing the generator aborts the request."""
        chunks = self.responses(request)
        info: dict[str, Any] = {}
        try:
            for chunk in chunks:
                info |= chunk.info
                yield chunk
        except GeneratorExit:
            if "finish_reason" not in info:
                self.abort(info["id"])
            list(chunks)
            raise
        if "finish_reason" not in info:
            raise TritoneError("UNAVAILABLE", "the server closed the stream before its end")
