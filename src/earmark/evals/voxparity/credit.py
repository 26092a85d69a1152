"""Scores a turn's tool calls by VoxParity's rules, with no judge."""

import math
import re
import unicodedata
from collections.abc import Sequence

from pydantic import JsonValue

from earmark.evals.voxparity.contract import ToolCall
from earmark.evals.voxparity.items import Action, Gold

_TOLERANCE = 1e-6  # VoxParity's own.


def credit(calls: Sequence[ToolCall], gold: Gold) -> float:
    if len(calls) != 1:
        return float(not calls and gold.tool is None)
    (call,) = calls
    if _fits(call, gold) and call.args.keys() <= {*gold.args, *gold.optional_args}:
        return 1.0
    return next((other.credit for other in gold.acceptable if _fits(call, other)), 0.0)


def _fits(call: ToolCall, action: Action) -> bool:
    return call.tool == action.tool and all(
        name in call.args and any(_same(call.args[name], value) for value in values)
        for name, values in action.args.items()
    )


def _same(given: JsonValue, wanted: JsonValue) -> bool:
    match given, wanted:
        case (bool(), _) | (_, bool()):
            return given is wanted
        case int() | float(), int() | float():
            return math.isclose(given, wanted, rel_tol=_TOLERANCE)
        case str(), str():
            return _words(given) == _words(wanted)
    return given == wanted


def _words(text: str) -> list[str]:
    """Without case, accents, punctuation or underscores."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", "".join(letters).lower())
