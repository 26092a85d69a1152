"""Speech to text, with Whisper on CTranslate2."""

from earmark.hearing.whisper.recogniser import Recogniser

__all__ = ["Recogniser"]
