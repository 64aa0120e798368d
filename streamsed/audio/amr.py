"""Fills the pauses of AMR speech. Between words, tiny packets ask for comfort noise, and FFmpeg refuses them."""

import av
import numpy as np

PAUSE_PACKET_BYTES = 6
FRAMES_PER_SECOND = 50


def is_pause(track: av.AudioStream, packet: "av.Packet[av.AudioStream]") -> bool:
    return track.codec_context.name.startswith("amr") and packet.size <= PAUSE_PACKET_BYTES


def comfort_noise(sample_rate: int, last: av.AudioFrame | None, seed: int) -> av.AudioFrame:
    """Noise with the spectrum of the last frame, which is background: an encoder waits some frames before a pause."""
    samples = np.zeros((1, sample_rate // FRAMES_PER_SECOND)) if last is None else last.to_ndarray()
    magnitudes = np.abs(np.fft.rfft(samples))
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(magnitudes.shape))
    noise = np.fft.irfft(magnitudes * phases).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(noise, format="fltp", layout="mono" if last is None else last.layout.name)
    frame.sample_rate = sample_rate
    return frame
