import io
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from earmark.errors import Invalid, TooLarge
from earmark.hearing.audio import RATE
from earmark.hearing.decode import decode
from earmark.hearing.formats import HEAD, is_audio

KINDS = [
    ("wav", "pcm_s16le", 44_100),
    ("wav", "pcm_mulaw", 8_000),
    ("wav", "pcm_alaw", 8_000),
    ("wav", "pcm_u8", 11_025),
    ("wav", "pcm_s24le", 96_000),
    ("wav", "pcm_f32le", 16_000),
    ("flac", "flac", 22_050),
    ("mp3", "mp3", 44_100),
    ("ogg", "libopus", 48_000),
    ("ipod", "aac", 44_100),
    ("adts", "aac", 32_000),
    ("webm", "libopus", 48_000),
    ("aiff", "pcm_s16be", 44_100),
    ("caf", "pcm_s16le", 44_100),
    ("au", "pcm_mulaw", 8_000),
]


def tone(seconds, rate, level=0.5):
    return (level * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)).astype(np.float32)


def encode(container="wav", codec="pcm_s16le", rate=RATE, layout="mono", seconds=2, level=0.5):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        planes = np.tile(tone(seconds, rate, level), (stream.layout.nb_channels, 1))
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def wav(samples, rate=RATE):
    wavfile.write(file := io.BytesIO(), rate, samples)
    return file.getvalue()


@pytest.mark.parametrize("layout", ["mono", "stereo"])
@pytest.mark.parametrize(("container", "codec", "rate"), KINDS)
def test_the_usual_files_keep_their_length_pitch_and_level(container, codec, rate, layout):
    data = encode(container, codec, rate, layout)
    samples = decode(data)
    assert is_audio(data[:HEAD])
    assert samples.dtype == np.float32
    assert len(samples) / RATE == pytest.approx(2, abs=0.07)
    second = samples[RATE // 2 :][:RATE]
    assert np.abs(np.fft.rfft(second)).argmax() == 440
    assert second.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)


def test_a_file_is_read_by_its_content_whatever_its_name(tmp_path):
    (path := tmp_path / "concat:a|b.m3u8").write_bytes(encode("flac", "flac"))
    assert len(decode(path)) == 2 * RATE


def test_many_channels_are_averaged():
    channels = np.zeros((RATE, 10), np.float32)
    channels[:, 9] = tone(1, RATE)
    assert decode(wav(channels)) == pytest.approx(tone(1, RATE) / 10, abs=1e-6)


def test_joined_mp3_files_of_different_rates_are_read_whole():
    joined = encode("mp3", "mp3", 44_100, "stereo") + encode("mp3", "mp3", 22_050)
    assert len(decode(joined)) / RATE == pytest.approx(4, abs=0.25)


@pytest.mark.parametrize("size", [0xFFFF_FFFF, 0x7FFF_F000, 0])
def test_a_wav_file_written_to_a_pipe_is_read_whole(size):
    data = bytearray(wav(np.ones(RATE, np.int16)))
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    assert len(decode(bytes(data))) == RATE


def test_wild_floats_are_brought_into_range():
    wild = np.array([np.nan, np.inf, -7, 0.25], np.float32)
    assert decode(wav(wild)).tolist() == [0, 1, -1, 0.25]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"Ann: hello\nBob: hi\n" * 50, "not an audio file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(500), "not an audio file"),
        (wav(np.zeros(0, np.int16)), "no sound"),
        (b"OggS\x00" + bytes(40), "truncated or damaged"),
        (wav(np.zeros(9000, np.int16), rate=1), "1 Hz"),
        (b"RIFX" + wav(np.ones(99, np.int16))[4:], "big-endian"),
    ],
    ids=["empty", "text", "image", "header", "damaged", "rate", "rifx"],
)
def test_what_cannot_be_heard_is_refused_with_its_cause(data, cause):
    with pytest.raises(Invalid, match=cause):
        decode(data)


@pytest.mark.parametrize(
    "kind",
    [
        ("wav", "pcm_s16le"),
        ("aiff", "pcm_s16be"),
        ("flac", "flac"),
        ("ipod", "aac"),
        ("webm", "libopus"),
    ],
)
def test_half_a_file_is_called_truncated(kind):
    data = encode(*kind)
    with pytest.raises(Invalid, match="truncated"):
        decode(data[: len(data) // 2])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Invalid, match=r"gone\.wav: No such file"):
        decode(tmp_path / "gone.wav")


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_cannot_open_another_file(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(encode("mp3", "mp3"))
    (path := tmp_path / "list.m3u8").write_text(playlist)
    with av.open(str(path)) as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    for source in (path, path.read_bytes()):
        with pytest.raises(Invalid, match="not an audio file"):
            decode(source)


def test_audio_may_be_as_long_as_the_limit_and_no_longer():
    assert len(decode(encode(), max_seconds=2)) == 2 * RATE
    with pytest.raises(TooLarge, match=r"longer than 1\.99 s"):
        decode(encode(), max_seconds=1.99)


def test_a_small_file_of_long_silence_is_refused_before_it_fills_memory():
    data = encode("flac", "flac", 8_000, seconds=300, level=0)
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            decode(data, max_seconds=2)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 30 * RATE * 4


FILES = [encode(*kind, seconds=1) for kind in KINDS]


@settings(max_examples=100)
@given(st.sampled_from(range(len(FILES))), st.integers(0, 120), st.binary(min_size=1, max_size=6))
def test_a_damaged_header_gives_samples_or_a_clear_error(index, at, noise):
    data = FILES[index][:at] + noise + FILES[index][at + len(noise) :]
    try:
        samples = decode(data, max_seconds=10)
    except Invalid:
        return
    assert np.abs(samples).max() <= 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "text",
    ["", "WEBVTT\n", '{"a": 1}', "ID3,text\n", "OggS: hi", "fLaC: hi", "the ftyp", "RIFF: a wave"],
)
def test_a_transcript_is_never_taken_for_audio(text, encoding):
    assert not is_audio(text.encode(encoding))


def test_telling_audio_from_text_needs_no_extra():
    code = "import sys; sys.modules['av'] = None; import earmark.hearing.formats"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
