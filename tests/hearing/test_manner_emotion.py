"""The emotion head: how it joins the words, and how a user's own is fitted and loaded."""

from random import Random

import pytest

from earmark.errors import Invalid
from earmark.hearing.audio import Utterance
from earmark.hearing.manner import Earlier, Measures, describe
from earmark.hearing.manner.emotion import judge_emotion
from earmark.training.voice_emotion import Clip, emotion_accuracy, fit_emotion
from tests.hearing.speech import silence

STIRRED = {"neutral": 0.02, "angry": 0.5, "happy": 0.38, "afraid": 0.1}
ANGRY = {"neutral": 0.01, "angry": 0.97, "happy": 0.02}


@pytest.mark.parametrize(
    ("voiced", "worded", "emotion"),
    [
        (STIRRED, {}, None),
        (STIRRED, {"excited": 0.8, "neutral": 0.2}, "excited"),
        (STIRRED, {"sad": 0.9, "neutral": 0.1}, None),
        (ANGRY, {}, "angry"),
        (ANGRY, {"neutral": 1.0}, "angry"),
        (ANGRY, {"sad": 0.9, "neutral": 0.1}, None),
        (ANGRY, {"happy": 0.9, "neutral": 0.1}, None),
        ({"neutral": 0.9, "angry": 0.1}, {"angry": 1.0}, None),
    ],
)
def test_an_emotion_is_named_only_when_sure_and_not_contradicted(voiced, worded, emotion):
    assert judge_emotion(voiced, worded, names_alone=True).emotion == emotion


def clips(speakers, shifts):
    rng = Random(0)
    return [
        Clip(str(pitch), label, {"pitch_st": pitch + shift + rng.gauss(0, 0.5)})
        for pitch in speakers
        for label, shift in shifts.items()
        for _ in range(5)
    ]


def emotion_at(pitch, heads):
    earlier = [Earlier({"pitch_st": 20.0}, True)] * 3
    measures = Measures({"pitch_st": pitch}, speech_s=3)
    return describe(Utterance(silence(0), []), measures, earlier, {}, heads).delivery.emotion


def test_the_shipped_head_names_no_emotion_by_voice_alone_however_extreme():
    assert {emotion_at(pitch, None) for pitch in range(-20, 60, 4)} == {None, "neutral"}


def test_a_users_head_replaces_the_shipped_one_and_carries_to_new_speakers(tmp_path):
    shifts = {"neutral": 0, "bored": -5}
    assert emotion_at(15, tmp_path) != "bored"
    head = fit_emotion(clips([0, 5, 12], shifts))
    head.save(tmp_path / "emotion.npz")
    assert emotion_accuracy(head, clips([-4, 17], shifts)) == 1
    assert (emotion_at(15, tmp_path), emotion_at(20, tmp_path)) == ("bored", "neutral")


@pytest.mark.parametrize("shifts", [{"angry": 5, "sad": -3}, {"neutral": 0}])
def test_fitting_needs_neutral_clips_and_others(shifts):
    with pytest.raises(Invalid, match="neutral"):
        fit_emotion(clips([0, 5], shifts))


@pytest.mark.parametrize("content", [b"", b"not a head", b"PK\x03\x04 cut short"])
def test_a_broken_head_is_refused_by_name(tmp_path, content):
    (tmp_path / "emotion.npz").write_bytes(content)
    with pytest.raises(Invalid, match=r"emotion\.npz is not an emotion head"):
        emotion_at(15, tmp_path)
