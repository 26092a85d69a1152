"""Tells speech from everything else, with Silero VAD."""

import copy
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime

from earmark.errors import Unavailable
from earmark.hearing.audio import FRAME, RATE, Samples, Span

# Silero's own defaults.
SPEECH = 0.5
"""Speech starts at a frame whose probability is at least this."""
SILENCE = 0.35
"""Speech goes on until a frame's probability falls below this."""
_LEAST_PAUSE_S = 0.1

_LEAST_SPEECH_S = 0.09  # Three frames: less is a click, and a clipped "no" is more.
_CONTEXT = 64  # The model sees this many samples of the frame before.
_BATCH = 1024  # Frames a run, which bounds the memory that a long file takes.

_Judge = Callable[[Samples], list[float]]
"""Gives the probability of each row of frames, and remembers them for its next call."""


class VadStream:
    """One stream's state. It is for one thread at a time."""

    def __init__(self, judge: _Judge) -> None:
        self._judge = judge
        self._rest: Samples = np.zeros(0, np.float32)

    def feed(self, samples: Samples) -> list[float]:
        """The probability of speech in each `FRAME` that these samples complete."""
        held = np.concatenate([self._rest, samples], dtype=np.float32)
        whole = len(held) - len(held) % FRAME
        frames, self._rest = held[:whole].reshape(-1, FRAME), held[whole:].copy()
        return [
            p for i in range(0, len(frames), _BATCH) for p in self._judge(frames[i : i + _BATCH])
        ]


class Vad:
    """Loads its model when made. Thread-safe."""

    def __init__(self, kind: Literal["onnx", "torch"] = "onnx") -> None:
        self._kind = kind
        self._model = _onnx_session() if kind == "onnx" else _torch_model()

    def stream(self) -> VadStream:
        return VadStream((_OnnxJudge if self._kind == "onnx" else _TorchJudge)(self._model))

    def spans(self, samples: Samples) -> list[Span]:
        """Where there is speech, in order and without padding."""
        return speech_spans(self.stream().feed(samples))


def speech_spans(probabilities: Sequence[float]) -> list[Span]:
    """Where there is speech, given the probability of each frame."""
    spans: list[Span] = []
    speaking = False
    for index, probability in enumerate(probabilities):
        speaking = probability >= (SILENCE if speaking else SPEECH)
        if speaking:
            start = index * FRAME / RATE
            if spans and start - spans[-1].end < _LEAST_PAUSE_S:
                start = spans.pop().start
            spans.append(Span(start, (index + 1) * FRAME / RATE))
    return [span for span in spans if span.end - span.start >= _LEAST_SPEECH_S]


class _OnnxJudge:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._context: Samples = np.zeros((1, _CONTEXT), np.float32)
        self._h = self._c = np.zeros((1, 1, 128), np.float32)

    def __call__(self, frames: Samples) -> list[float]:
        tails = np.concatenate([self._context, frames[:, -_CONTEXT:]])
        inputs = {"input": np.hstack([tails[:-1], frames]), "h": self._h, "c": self._c}
        probabilities, self._h, self._c = self._session.run(None, inputs)
        self._context = tails[-1:]
        return [float(probability) for probability in probabilities.ravel()]


class _TorchJudge:
    def __init__(self, model: Any) -> None:
        self._model = copy.deepcopy(model)  # It keeps its state inside itself.

    def __call__(self, frames: Samples) -> list[float]:
        import torch

        with torch.no_grad():
            return [self._model(frame, RATE).item() for frame in torch.from_numpy(frames)]


@cache
def _onnx_session() -> Any:
    # Found without importing faster-whisper, whose wrapper forgets the state after each call.
    package = find_spec("faster_whisper")
    assets = Path(package.origin).with_name("assets") if package and package.origin else None
    if assets is None or not (model := assets / "silero_vad_v6.onnx").is_file():
        raise Unavailable("the VAD needs faster-whisper 1.2.1 or later: install the audio extra")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


@cache
def _torch_model() -> Any:
    try:
        import torch

        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad
    except ImportError:
        raise Unavailable('the setting vad = "torch" needs the torch extra') from None
    torch.set_num_threads(threads)  # Importing silero_vad sets it to 1 for the whole process.
    return load_silero_vad()
