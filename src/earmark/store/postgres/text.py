"""PostgreSQL's text cannot hold NUL, so every string is escaped on its way in and out.

U+0000 is stored as U+0001 U+0001, and U+0001 as U+0001 U+0002. Distinct strings stay distinct.
"""

import re

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader

_PLAIN = {"\x01\x01": "\x00", "\x01\x02": "\x01"}
_ESCAPED = re.compile("|".join(_PLAIN))


class _Escaping(Dumper):
    def dump(self, obj: str) -> bytes:
        return obj.encode().replace(b"\x01", b"\x01\x02").replace(b"\x00", b"\x01\x01")


class _Unescaping(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return _ESCAPED.sub(lambda found: _PLAIN[found[0]], text) if "\x01" in text else text


def escape_on(adapters: AdaptersMap) -> None:
    adapters.register_dumper(str, _Escaping)
    adapters.register_loader("text", _Unescaping)
    adapters.register_loader("varchar", _Unescaping)
