"""A file's bytes as text."""

import codecs
import re

from earmark.errors import Invalid
from earmark.transcripts.rows import refusal

# UTF-32 comes first, since its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_DOCUMENTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-", b"{\\rtf", b"\x1f\x8b")
# A terminal's colours, and the one zero byte with which some exports end a value.
_LEFTOVERS = re.compile(r"\x1b\[[\d;]*m|(?<=[^\x00-\x1f]{2})\x00(?=[\n\t\",;|]|\Z)")
_FENCED = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)  # Pasted from a chat.
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
# Western text has accents here and there. Whole words of them, or symbols inside a word, are
# another code page.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[^\x00-\x7f\xa0]{6}|[a-z][ƒ†‡ˆ‰˜¡£¥¦¨¬¯±³¶¸¹¼¾¿][a-z]")
_NOT_TEXT = "it is not a text file; save a transcript as CSV, JSON or plain text, and audio as WAV"
_NAME_IT = "save the file as UTF-8, or name its encoding with --encoding"


def decode(data: bytes, encoding: str | None) -> str:
    """The text, with every line ending as a line feed and no byte-order mark."""
    if data.startswith(_DOCUMENTS):
        raise Invalid(_NOT_TEXT)
    codec = encoding or _detect(data)
    try:
        text = _unix(data.decode(codec))
    except UnicodeDecodeError as error:
        line = _unix(data[: error.start].decode(codec, "replace")).count("\n") + 1
        if not encoding and b"\0" in data and not data.startswith(tuple(_MARKS)):
            raise Invalid(_NOT_TEXT) from None
        raise refusal(line, f"byte {data[error.start]:#04x} is not {codec}; {_NAME_IT}") from None
    except (LookupError, UnicodeError):
        raise Invalid(f"--encoding {codec!r} cannot read it; try utf-8 or cp1252") from None
    # Files that were joined end to end have a mark each, and DOS ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    text = _FENCED.sub(r"\1\2", _LEFTOVERS.sub("", text))
    if found := _CONTROL.search(text):
        raise refusal(_line(text, found), f"holds the control code {found[0]!r}, so {_NOT_TEXT}")
    if not encoding and codec == "cp1252" and (found := _NOT_WESTERN.search(text)):
        cause = f"{found[0]!r} looks like neither UTF-8 nor Windows-1252"
        raise refusal(_line(text, found), f"{cause}; {_NAME_IT}")
    return text


def _detect(data: bytes) -> str:
    for mark, codec in _MARKS.items():
        if data.startswith(mark):
            return codec
    # In UTF-16 every separator, colon and line end has a zero byte, always on the same side.
    even, odd = data[::2].count(0), data[1::2].count(0)
    if abs(even - odd) > len(data) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    # Any character that is well-formed UTF-8 makes it a UTF-8 file, though perhaps a damaged one.
    return "cp1252" if data.decode("utf-8", "ignore").isascii() else "utf-8"


def _unix(text: str) -> str:
    return re.sub(r"\r{1,2}\n|\r", "\n", text)


def _line(text: str, found: re.Match[str]) -> int:
    return text.count("\n", 0, found.start()) + 1
