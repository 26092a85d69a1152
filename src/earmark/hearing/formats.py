"""Tells an audio file by its first bytes. It needs no extra."""

import re

HEAD = 16
"""The bytes that `is_audio` needs."""

# Text can begin with any letters, so each signature goes on to a byte or word that text lacks.
_SIGNATURES = re.compile(
    rb"""
      (RIFF|RIFX|RF64)....WAVE
    | FORM....AIF[FC]
    | fLaC[\x00\x80]
    | OggS\x00
    | ID3[\x02-\x04]\x00
    | \xff[\xe2-\xe5\xf2-\xf5\xfa-\xfd]  # An MPEG frame. Layer I would match UTF-16's mark.
    | \xff[\xf0\xf1\xf8\xf9]             # AAC in ADTS
    | \x00...ftyp                        # MP4, M4A and 3GP
    | \x1a\x45\xdf\xa3                   # Matroska and WebM
    | caff\x00\x01
    | \.snd\x00
    """,
    re.VERBOSE | re.DOTALL,
)


def is_audio(head: bytes) -> bool:
    """Whether a file that begins with these bytes is audio, for `decode` to read."""
    return _SIGNATURES.match(head) is not None
