"""Finding a set's files and reading them, with errors that name the file and the cause."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar, cast

import ijson
from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from earmark.errors import Invalid, from_causes

_T = TypeVar("_T")
_GZIP_MAGIC = b"\x1f\x8b"


class Record(BaseModel):
    """A part of a set's file. Only the declared fields are kept, so no other label can leak."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def dated(pattern: str) -> BeforeValidator:
    """Validate a time written as `pattern`. No set gives a zone, so it is taken as UTC."""
    return BeforeValidator(lambda text: datetime.strptime(str(text), pattern).replace(tzinfo=UTC))


IsoDay = Annotated[datetime, dated("%Y-%m-%d")]


def find(path: Path, *patterns: str) -> list[Path]:
    """`path` if it is a file; else the files under it, gzipped or not, of the first pattern met."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise Invalid(f"{path} does not exist")
    for pattern in patterns:
        plain = set(path.rglob(pattern))
        packed = {file for file in path.rglob(f"{pattern}.gz") if file.with_suffix("") not in plain}
        if found := sorted(file for file in plain | packed if file.is_file()):
            return found
    raise Invalid(f"{path} holds no file named {' or '.join(patterns)}")


def stem(path: Path) -> str:
    """A file's name without `.json` or `.json.gz`."""
    return Path(path.name.removesuffix(".gz")).stem


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacked and past any byte order mark. Faults inside the block name it."""
    try:
        with ExitStack() as stack:
            file: io.BufferedReader | gzip.GzipFile = stack.enter_context(path.open("rb"))
            if file.peek(2).startswith(_GZIP_MAGIC):
                file = stack.enter_context(gzip.GzipFile(fileobj=file))
            if file.peek(3).startswith(codecs.BOM_UTF8):
                file.read(3)
            yield cast(IO[bytes], file)
    except ValidationError as error:
        raise Invalid(
            f"{path} is not in this set's format: {from_causes(error.errors())}"
        ) from None
    except (ijson.JSONError, csv.Error, UnicodeDecodeError) as error:
        # The parser quotes the place, and so gives its message as bytes if that is not text.
        undecodable = any(isinstance(part, bytes) for part in error.args)
        cause = "it is not UTF-8 text" if undecodable else str(error).partition("\n")[0]
        raise Invalid(f"{path} is malformed: {cause}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def records(path: Path, shape: type[_T]) -> Iterator[_T]:
    """Stream the entries of a file that holds a JSON list, one in memory at a time."""
    adapter = TypeAdapter(shape)
    count = 0
    with opened(path) as file:
        for count, entry in enumerate(ijson.items(file, "item", use_float=True), 1):
            yield validated(adapter, entry, f"{path}, entry {count}")
    if not count:
        raise Invalid(f"{path} is not in this set's format: expected a JSON list with entries")


def document(path: Path, shape: type[_T]) -> _T:
    """Read a small JSON file whole."""
    with opened(path) as file:
        return TypeAdapter(shape).validate_json(file.read())


def validated(adapter: TypeAdapter[_T], entry: Any, where: str) -> _T:
    """One entry of a file, or an error that says where it is."""
    try:
        return adapter.validate_python(entry)
    except ValidationError as error:
        cause = from_causes(error.errors())
        raise Invalid(f"{where}, is not in this set's format: {cause}") from None
