"""What passes between the stages. Each message is one UINT8 tensor of MessagePack."""

from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from tritone.speech.family import Utterance


class Start(Struct, tag=True):
    """From preprocess to the decoder."""

    id: str
    utterance: Utterance
    max_frames: int | None  # as the user asked
    default_max_frames: int
    first_chunk_frames: int
    return_codes: bool
    return_trace: bool
    trim_silence: bool
    return_logprob: bool


class Abort(Struct, tag=True):
    """Through all three stages: each may hold work for the stream."""

    id: str


class LoadWeights(Struct, tag=True):
    """From preprocess to the decoder."""

    path: str
    version: str


class Answer(Struct, tag=True):
    """From the decoder to the client, by way of the codec."""

    info: dict[str, Any]


class Opening(Struct):
    primer: np.ndarray | None
    return_codes: bool
    trim_silence: bool


class Ending(Struct):
    info: dict[str, Any]
    error: str | None


class Frames(Struct, tag=True):
    """From the decoder to the codec. With no codes, it shows that the stream is alive."""

    id: str
    codes: np.ndarray  # [frames, codebooks]
    opening: Opening | None = None
    ending: Ending | None = None


DecoderMessage = Start | Abort | LoadWeights
CodecMessage = Frames | Abort | Answer
Message = DecoderMessage | CodecMessage


def encode_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def decode_array(_: type, encoded: Any) -> np.ndarray:
    dtype, shape, data = encoded
    return np.frombuffer(data, dtype).reshape(shape).copy()


ENCODER = msgpack.Encoder(enc_hook=encode_array)
FOR_DECODER: msgpack.Decoder[DecoderMessage] = msgpack.Decoder(DecoderMessage, dec_hook=decode_array)
FOR_CODEC: msgpack.Decoder[CodecMessage] = msgpack.Decoder(CodecMessage, dec_hook=decode_array)


def pack(message: Message) -> np.ndarray:
    return np.frombuffer(ENCODER.encode(message), np.uint8)
