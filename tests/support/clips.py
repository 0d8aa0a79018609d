"""Reference clips."""

import base64
import io

import av
import numpy as np


def voiced(seconds, pitch=120, rate=24_000):
    """Harmonics that glide and swell, so that no two frames are alike."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * pitch * (time + 0.05 * np.sin(2.3 * time))
    harmonics = [np.sin(n * phase) * (1.2 + np.sin(time * (3 + n))) / n for n in range(1, 13)]
    return (0.1 * np.sum(harmonics, 0)).astype(np.float32)


def audio_file(samples, rate=24_000, container="wav", codec="pcm_s16le", layout="mono"):
    """samples is [time], to go in every channel, or [time, channels]."""
    channels = av.AudioLayout(layout).nb_channels
    interleaved = np.broadcast_to(samples.reshape(len(samples), -1), (len(samples), channels)).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(np.array(interleaved, np.float32), format="flt", layout=layout)
    frame.sample_rate = rate
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as output:
        stream = output.add_stream(codec, rate=rate, layout=layout)
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def clip(seconds, pitch=120):
    return audio_file(voiced(seconds, pitch))


def data_uri(audio):
    return "data:audio/wav;base64," + base64.b64encode(audio).decode()
