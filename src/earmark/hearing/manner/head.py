"""The classifier of emotion in a voice. `earmark.training.voice_emotion` fits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.special import softmax

from earmark.errors import Invalid
from earmark.hearing.manner.baseline import Shift
from earmark.hearing.manner.frames import Floats

NEUTRAL = "neutral"
SHIPPED = Path(__file__).with_name("emotion.npz")


@dataclass(frozen=True, slots=True, eq=False)
class EmotionHead:
    """A softmax regression over how far a turn lies from its speaker's baseline."""

    labels: tuple[str, ...]
    measures: tuple[str, ...]
    weights: Floats
    """A row per measure, a column per label."""
    bias: Floats
    names_alone: bool = True
    """Whether it may name an emotion that the words do not state."""

    def probabilities(self, shifts: Mapping[str, Shift]) -> dict[str, float]:
        shares = softmax(np.array(features(shifts, self.measures)) @ self.weights + self.bias)
        return dict(zip(self.labels, shares.tolist(), strict=True))

    def save(self, path: Path) -> None:
        np.savez_compressed(
            path,
            labels=np.array(self.labels),
            measures=np.array(self.measures),
            weights=self.weights.astype(np.float32),
            bias=self.bias.astype(np.float32),
            names_alone=self.names_alone,
        )


def features(shifts: Mapping[str, Shift], measures: Sequence[str]) -> list[float]:
    """A measure with no baseline counts as usual, which speaks for neutral."""
    return [shifts[name].amount if name in shifts else 0.0 for name in measures]


def load_emotion_head(folder: Path | None) -> EmotionHead:
    """The user's own head if the folder has one, else the shipped one. Each is read once."""
    path = folder / SHIPPED.name if folder and (folder / SHIPPED.name).is_file() else SHIPPED
    return _read(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _read(path: Path, _modified: int) -> EmotionHead:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            labels, measures = (tuple(stored[name].tolist()) for name in ("labels", "measures"))
            head = EmotionHead(
                labels, measures, stored["weights"], stored["bias"], bool(stored["names_alone"])
            )
        head.probabilities({})[NEUTRAL]
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
        raise Invalid(f"{path} is not an emotion head with a label {NEUTRAL}: {error}") from error
    return head
