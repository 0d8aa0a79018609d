"""One Triton request exactly as given, read by the calling thread: for probes, load generators and `speech_whole`.

The client adds long and live text, and needs an event loop for that.
"""

from collections.abc import Generator, Iterator
from typing import Any, Self

import grpc
from tritonclient.grpc import service_pb2_grpc

from tritone_client.control import AbortAction, ControlRequest, DescribeAction, LoadWeightsAction
from tritone_client.description import Description
from tritone_client.errors import TritoneError
from tritone_client.request import SpeechRequest
from tritone_client.schema import Request
from tritone_client.speech import Chunk
from tritone_client.wire import CHANNEL_OPTIONS, CUT_OFF, Outputs, as_error, decode, encode, split_url


class Connection:
    """Streams end in band and are read to their end: a gRPC cancel at the wrong moment can crash Triton 2.51."""

    def __init__(self, url: str, model: str = "speech") -> None:
        address, self.model = split_url(url, model)
        self.channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(self.channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.channel.close()

    def responses(self, request: SpeechRequest | ControlRequest) -> Iterator[Chunk]:
        return map(Chunk.of, self.outputs(request))

    def outputs(self, request: Request | ControlRequest) -> Iterator[Outputs]:
        responses = self.stub.ModelStreamInfer(iter([encode(self.model, request.tensors())]))
        try:
            for response in responses:
                if response.error_message:
                    list(responses)
                    raise TritoneError.from_triton(response.error_message)
                if response.infer_response.outputs:
                    yield decode(response.infer_response)
        except grpc.RpcError as failure:
            raise as_error(failure) from None

    def abort(self, stream_id: str) -> None:
        list(self.responses(ControlRequest(options=AbortAction(id=stream_id))))

    def describe(self) -> Description:
        """Of a video ensemble too."""
        (outputs,) = self.outputs(ControlRequest(options=DescribeAction()))
        return Description.model_validate_json(outputs["info"][0])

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
            raise TritoneError("UNAVAILABLE", CUT_OFF)
