"""Tensors to and from Triton's gRPC messages."""

from collections.abc import Mapping
from typing import Any

import grpc
import numpy as np
from tritonclient.grpc import service_pb2
from tritonclient.utils import deserialize_bytes_tensor, triton_to_np_dtype

from tritone_client.errors import TritoneError

Outputs = dict[str, np.ndarray]

# By default gRPC waits up to two minutes before it tries a restarted server again.
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    # A fixed window of 4 MiB, in place of a ping after each chunk to measure the link.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
]
CUT_OFF = "the server closed the stream before its end"

WRITE_FAILED = "Internal error from Core"  # grpc.aio puts this in place of the status of a stream that broke in a write


def split_url(url: str, model: str) -> tuple[str, str]:
    """Of HOST:GRPC_PORT, then optionally /NAME for another ensemble than `model`."""
    address, _, named = url.partition("/")
    return address, named or model


def as_error(failure: grpc.RpcError) -> TritoneError:
    if failure.details() == WRITE_FAILED:
        return TritoneError("UNAVAILABLE", CUT_OFF)
    return TritoneError(failure.code().name, failure.details())


def encode(model: str, tensors: Mapping[str, bytes], request_id: str = "") -> Any:
    request = service_pb2.ModelInferRequest(model_name=model, id=request_id)
    request.parameters["triton_enable_empty_final_response"].bool_param = True
    for name, value in tensors.items():
        request.inputs.add(name=name, datatype="BYTES", shape=[1])
        request.raw_input_contents.append(len(value).to_bytes(4, "little") + value)
    return request


def decode(response: Any) -> Outputs:
    """Every output of Tritone's has one dimension."""
    return {
        output.name: deserialize_bytes_tensor(raw)
        if output.datatype == "BYTES"
        else np.frombuffer(raw, triton_to_np_dtype(output.datatype))
        for output, raw in zip(response.outputs, response.raw_output_contents, strict=True)
    }
