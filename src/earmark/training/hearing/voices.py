"""Fits the network that turns a voice into a vector."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh

from earmark.hearing.audio import Samples
from earmark.hearing.network import Layer, Network
from earmark.hearing.spectra import NARROW_BANDS, Array
from earmark.training.hearing.descent import Plan, fit
from earmark.training.hearing.mixing import Clip, gain, in_room, pick

# A warped voice sounds like somebody else, which turns 200 speakers into 1,000.
_WARPS = (0.84, 0.92, 1.0, 1.09, 1.19)
# It reads the telephone band alone, so that a voiceprint holds from one line to another.
PLAN = Plan(1800, (160,), trunk=(192, 192, 256), hidden=192, bands=NARROW_BANDS)
_DIMENSIONS = 96
_WINDOWS_PER_VOICE = 24
# How far the scatter within a voice is drawn towards a sphere, for want of data.
_SHRINKAGE = 0.1
_ADAPTING_SHRINKAGE = 0.5


def fit_voices(speakers: Sequence[Samples], sounds: Sequence[Clip], plan: Plan = PLAN) -> Network:
    """Learn to name the speakers, then swap the naming layers for a discriminant projection."""
    clips = [Clip.of(samples, _WARPS, lines=1) for samples in speakers]
    voices = [(clip, warp) for clip in clips for warp in range(len(_WARPS))]
    # Those with more audio come up more often: here, the actors, who show how a mood moves a voice.
    turns = np.arange(len(voices)).repeat(
        [round((clip.power.shape[2] / 1000) ** 0.75) or 1 for clip, _ in voices]
    )

    def window(rng: Generator, frames: int, voice: int) -> Array:
        clip, warp = voices[voice]
        power = clip.crop(rng, frames, 0, warp)
        if rng.random() < 0.2:
            power += pick(rng, sounds).crop(rng, frames, 0) * gain(rng, -25, -8)
        return in_room(rng, power, 0)

    def example(rng: Generator, frames: int) -> tuple[Array, int]:
        voice = int(rng.choice(turns))
        return window(rng, frames, voice), voice

    trunk = fit([str(voice) for voice in range(len(voices))], example, plan).trunk
    rng = np.random.default_rng(1)
    bare = Network((), trunk, ())
    groups = [
        bare.outputs(np.stack([window(rng, 160, voice) for _ in range(_WINDOWS_PER_VOICE)]))
        for voice in turns.tolist()
    ]
    centres = np.stack([group.mean(axis=0) for group in groups])
    _, directions = eigh(np.cov(centres.T), _scatter(groups, _SHRINKAGE))
    weights = directions[:, -_DIMENSIONS:].astype(np.float32)
    return Network((), trunk, [Layer(weights, -centres.mean(axis=0) @ weights)])


def adapt_voices(network: Network, groups: Sequence[Array]) -> Network:
    """Play down the directions in which one speaker's vectors differ from each other."""
    spread, directions = eigh(_scatter(groups, _ADAPTING_SHRINKAGE))
    whiten = (directions * (spread / spread.mean()) ** -0.5).astype(np.float32)
    (last,) = network.tail
    return Network((), network.trunk, [Layer(last.weights @ whiten, last.bias @ whiten)])


def _scatter(groups: Sequence[Array], shrinkage: float) -> Array:
    """The covariance within groups."""
    offsets = np.concatenate([group - group.mean(axis=0) for group in groups])
    within = offsets.T @ offsets / len(offsets)
    sphere = np.eye(len(within)) * (within.diagonal().mean() + 1e-9)
    shrunk: Array = (1 - shrinkage) * within + shrinkage * sphere
    return shrunk
