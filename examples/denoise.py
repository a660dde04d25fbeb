"""Learn a complex mask that cleans a recording, from a loss on the waveform that `istft` rebuilds.

Each recording is a chord heard through an echo, in white noise. The mask has one complex gain per
frequency: its size removes the noise between the notes, and its phase undoes the echo's delay.
"""

import math

import mxops as mx
from mxops import autograd, np, npx

SAMPLE_RATE = 8000
SAMPLES = 4000
NOTES = (262, 392, 659, 1047)  # in Hz
ECHO_DELAY, ECHO_GAIN = 11, 0.7
NOISE = 1.0
N_FFT = 256
STEPS = 100
BATCH_SIZE = 8
LEARNING_RATE = 0.05


def record_chords(count):
    """Give chords of random loudness and phase, and what a microphone makes of them."""
    times = np.arange(SAMPLES + ECHO_DELAY) / SAMPLE_RATE
    angles = 2 * math.pi * np.array(NOTES).reshape(-1, 1) * times
    loudness = np.random.uniform(0.5, 1, (count, len(NOTES), 1))
    phases = np.random.uniform(0, 2 * math.pi, loudness.shape)
    chords = (loudness * np.sin(angles + phases)).sum(axis=1)
    clean, echo = chords[:, ECHO_DELAY:], chords[:, :-ECHO_DELAY]
    return clean, clean + ECHO_GAIN * echo + np.random.normal(0, NOISE, clean.shape)


def denoise(noisy, mask):
    window = np.hanning(N_FFT + 1)[:-1]
    spectra = npx.stft(noisy, N_FFT, window=window, return_complex=True)
    return npx.istft(spectra * mask, N_FFT, window=window, length=SAMPLES)


def signal_to_noise(clean, estimate):
    """Give the ratio in decibels."""
    return 10 * math.log10((clean**2).sum().item() / ((estimate - clean) ** 2).sum().item())


def main():
    mx.random.seed(0)
    clean, noisy = record_chords(32)  # held out
    mask = np.ones((N_FFT // 2 + 1, 1), dtype="complex64")
    mask.attach_grad()
    before = signal_to_noise(clean, noisy)

    for step in range(STEPS):
        target, recording = record_chords(BATCH_SIZE)
        with autograd.record():
            loss = ((denoise(recording, mask) - target) ** 2).mean()
        loss.backward()
        # The gradient points uphill in the complex plane. Loud bins would swamp a plain step.
        direction = mask.grad / (np.abs(mask.grad) + 1e-4)
        mask -= LEARNING_RATE * (1 - step / STEPS) * direction
        if step % 20 == 0:
            print(f"step {step:3}  loss {loss.item():.4f}")

    after = signal_to_noise(clean, denoise(noisy, mask))
    print(f"held-out signal-to-noise ratio: {before:.1f} dB before, {after:.1f} dB after")
    return before, after


if __name__ == "__main__":
    main()
