"""From a file to its conversations."""

from os import PathLike
from pathlib import Path

from earmark.errors import Invalid
from earmark.transcripts import dialogue, messages, tables
from earmark.transcripts.conversations import Conversation, gather
from earmark.transcripts.decoding import decode
from earmark.transcripts.options import ReadOptions
from earmark.transcripts.rows import Row


def read_transcript(
    path: str | PathLike[str], options: ReadOptions | None = None
) -> list[Conversation]:
    """Read and check a whole file. `Invalid` names the file, the line, the cause and the fix."""
    options = options or ReadOptions()
    file = Path(path)
    try:
        data = file.read_bytes()
    except OSError as error:
        raise Invalid(f"{file}: cannot be read: {error.strerror}") from None
    try:
        return gather(_rows(decode(data, options.encoding), file.suffix.lower(), options), options)
    except Invalid as error:
        raise type(error)(f"{file}: {error}") from None


def _rows(text: str, suffix: str, options: ReadOptions) -> list[Row]:
    if not text.strip():
        raise Invalid("it is empty")
    if options.format == "json" or (not options.format and messages.looks_like(text)):
        return messages.read(text)
    lines = text.split("\n")
    if options.format == "text":
        return dialogue.read(lines, options.assistant)
    header = tables.find_header(lines)
    if options.format == "csv" or (header and len(header.names) > 1):
        return tables.read(lines, header)
    # A lone "Transcript" may be a one-column header or a dialogue's title. Only here, and to
    # choose whose error is the helpful one, does the suffix count.
    named_table = suffix in (".csv", ".tsv")
    if header and named_table and len(header.columns) > 1:
        return tables.read(lines, header)
    if dialogue.looks_like(lines[header.line :] if header else lines):
        return dialogue.read(lines, options.assistant)
    if header or named_table:
        return tables.read(lines, header)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return messages.read(text)
    return dialogue.read(lines, options.assistant)
