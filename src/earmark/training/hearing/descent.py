"""Fits a `Network` by gradient descent, on examples that are made as it goes."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh

from earmark.hearing.network import QUANTILES, Layer, Network, paired, pooled
from earmark.hearing.spectra import BANDS, Array
from earmark.language.heads import softmax

Example = Callable[[Generator, int], tuple[Array, int]]
"""Makes mel power of so many frames, and gives its label's index."""

# The usual values for a small network. None was tuned.
_BATCH = 48
_RATE = 2e-3
_DECAY = 0.05
_MOMENTA = (0.9, 0.99)
_WARM_UP = 0.05
_DROPOUT = 0.1
_WHITEN_FIRST = 15
_WHITEN_EVERY = 80
_DAMPING = 0.1


@dataclass(frozen=True, slots=True)
class Plan:
    steps: int
    frames: tuple[int, ...]
    """The lengths that examples take."""
    trunk: tuple[int, ...] = (128, 128, 192)
    hidden: int = 128
    bands: int = BANDS


def fit(
    labels: Sequence[str], example: Example, plan: Plan, tick: Callable[[], None] = lambda: None
) -> Network:
    """Minimise cross-entropy. The same arguments give the same network. `tick` marks a step."""
    rng = np.random.default_rng(0)
    network = untrained(labels, plan, rng)
    movers = [_Mover(layer) for layer in (*network.trunk, *network.tail)]
    for step in range(1, plan.steps + 1):
        frames = int(rng.choice(plan.frames))
        power, gold = zip(*(example(rng, frames) for _ in range(_BATCH)), strict=True)
        done = step / plan.steps
        rate = _RATE * min(done / _WARM_UP, 1, 1.5 * (1 - done))
        for mover, slope in zip(movers, slopes(network, np.stack(power), gold, rng), strict=True):
            mover.move(slope, step, rate)
        tick()
    return network


class Slope(NamedTuple):
    """One layer's part of a step."""

    inputs: Array
    table: Array
    """The slope of the mean loss by its weights, then by its bias in the last row."""


class _Mover:
    """AdamW on one layer, as if its inputs were white.

    Neighbouring bands, and statistics of one unit, rise and fall together. Plain Adam then needs
    many times the steps.
    """

    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._mean, self._square = np.zeros((2, *np.vstack(layer).shape), np.float32)
        self._whiten = np.eye(len(self._mean), dtype=np.float32)
        self._seen: deque[Array] = deque(maxlen=_WHITEN_EVERY)

    def move(self, slope: Slope, step: int, rate: float) -> None:
        self._seen.append(slope.inputs[:: len(slope.inputs) // _BATCH].copy())
        if step % _WHITEN_EVERY == _WHITEN_FIRST:
            self._rewhiten()
        white = self._whiten @ slope.table
        # The small terms keep a dead unit's moments from sinking into slow subnormal floats.
        self._mean += (1 - _MOMENTA[0]) * (white - self._mean + 1e-20)
        self._square += (1 - _MOMENTA[1]) * (white * white - self._square + 1e-16)
        unbias = (1 - _MOMENTA[1] ** step) ** 0.5 / (1 - _MOMENTA[0] ** step)
        change = self._whiten @ (rate * unbias * self._mean / np.sqrt(self._square))
        weights, bias = self._layer
        weights *= 1 - rate * _DECAY
        weights -= change[:-1]
        bias -= change[-1]

    def _rewhiten(self) -> None:
        rows = np.concatenate(self._seen)
        variance = rows.var(axis=0).mean() + 1e-6
        rows = np.column_stack([rows, np.ones(len(rows), np.float32)])
        spread, axes = eigh(rows.T @ rows / (len(rows) * variance), driver="evd")
        self._whiten = (axes * (np.abs(spread) + _DAMPING) ** -0.5) @ axes.T


def untrained(labels: Sequence[str], plan: Plan, rng: Generator) -> Network:
    """A network of random weights."""

    def layer(inputs: int, outputs: int) -> Layer:
        weights = rng.standard_normal((inputs, outputs), np.float32) * inputs**-0.5
        return Layer(weights, np.zeros(outputs, np.float32))

    trunk = [layer(2 * below, width) for below, width in pairwise((plan.bands, *plan.trunk))]
    statistics = 3 * plan.trunk[-1] + len(QUANTILES) * plan.bands
    tail = [layer(statistics, plan.hidden), layer(plan.hidden, len(labels))]
    return Network(tuple(labels), trunk, tail)


def slopes(
    network: Network, power: Array, gold: Sequence[int], dropout: Generator | None = None
) -> list[Slope]:
    """Backpropagation. The first layer comes first."""
    activations = network.activations(power)
    statistics = pooled(activations)
    kept = np.ones_like(statistics)
    if dropout:
        kept *= (dropout.random(kept.shape) > _DROPOUT) / (1 - _DROPOUT)
    found: list[Slope] = []

    def back(layer: Layer, inputs: Array, error: Array) -> Array:
        flat = error.reshape(-1, error.shape[-1])
        rows = inputs.reshape(len(flat), -1)
        found.insert(0, Slope(rows, np.vstack([rows.T @ flat, flat.sum(axis=0)])))
        return flat if layer is network.trunk[0] else flat @ layer.weights.T

    middle, last = network.tail
    hidden = np.maximum(middle(statistics * kept), 0)
    error = softmax(last(hidden))
    error[error < 1e-8] = 0  # Subnormal floats again.
    error[np.arange(len(gold)), gold] -= 1
    error /= len(gold)
    error = back(last, hidden, error) * (hidden > 0)
    error = back(middle, statistics * kept, error) * kept
    error = _unpooled(activations[-1], statistics, error)
    for layer, (below, above) in reversed(
        [*zip(network.trunk, pairwise(activations), strict=True)]
    ):
        error = back(layer, paired(below), error.reshape(above.shape) * (above > 0))
    return found


def _unpooled(frames: Array, statistics: Array, error: Array) -> Array:
    """Spread the error in each statistic over the frames that it came from."""
    _, count, width = frames.shape
    mean, deviation, peak = np.split(statistics[:, None, : 3 * width], 3, axis=2)
    by_mean, by_deviation, by_peak = np.split(error[:, None, : 3 * width], 3, axis=2)
    spread: Array = (frames - mean) * (by_deviation / (count * deviation + 1e-6))
    spread += by_mean / count
    spread += by_peak * (frames == peak)
    return spread
