from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from earmark.hearing.audio import FRAME, RATE, Span
from earmark.hearing.vad import SILENCE, SPEECH, Vad, speech_spans
from tests.hearing.speech import MAN, say, silence


def two_sentences():
    return say("What time is it?"), say("Thank you.", MAN)


def talk():
    first, second = two_sentences()
    return np.concatenate([silence(1), first, silence(1), second, silence(1)])


def test_speech_is_found_where_it_is():
    first, second = (len(samples) / RATE for samples in two_sentences())
    expected = [(1, 1 + first), (2 + first, 2 + first + second)]
    assert np.array(Vad("onnx").spans(talk())) == pytest.approx(np.array(expected), abs=0.2)


@pytest.mark.parametrize(("seconds", "level"), [(0, 0), (0.01, 0.1), (3, 0), (3, 0.01), (3, 0.2)])
def test_silence_and_hiss_are_not_speech(seconds, level):
    hiss = np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype(np.float32)
    assert Vad("onnx").spans(hiss) == []


def test_streams_at_once_give_the_same_answer_however_their_audio_is_cut():
    vad, samples = Vad("onnx"), talk()

    def in_steps(step):
        stream = vad.stream()
        return [p for i in range(0, len(samples), step) for p in stream.feed(samples[i : i + step])]

    whole = vad.stream().feed(samples)
    assert len(whole) == len(samples) // FRAME
    with ThreadPoolExecutor(4) as pool:
        for probabilities in pool.map(in_steps, [37, 320, FRAME, 5_000]):
            assert probabilities == pytest.approx(whole, abs=1e-4)


def test_a_waver_neither_starts_nor_ends_speech_and_a_click_is_dropped():
    waver = (SPEECH + SILENCE) / 2
    frames = [waver] * 5 + [1] + [waver] * 5 + [0, 1] + [0] * 10 + [1, 0]
    assert speech_spans(frames) == [Span(5 * FRAME / RATE, 13 * FRAME / RATE)]


@pytest.mark.extras
def test_the_torch_model_agrees_with_the_onnx_one_and_keeps_streams_apart():
    pytest.importorskip("silero_vad")
    samples, vad = talk(), Vad("torch")
    one, other = vad.stream(), vad.stream()
    heard = one.feed(samples[:20_000])
    other.feed(silence(1))
    heard += one.feed(samples[20_000:])
    assert heard == pytest.approx(vad.stream().feed(samples), abs=1e-5)
    assert np.array(vad.spans(samples)) == pytest.approx(
        np.array(Vad("onnx").spans(samples)), abs=0.1
    )
