"""Reads the transcripts that people have (JSON, CSV, "Name: words" text) into turns."""

from earmark.transcripts.conversations import Conversation
from earmark.transcripts.options import DateOrder, Format, ReadOptions
from earmark.transcripts.reader import read_transcript

__all__ = ["Conversation", "DateOrder", "Format", "ReadOptions", "read_transcript"]
