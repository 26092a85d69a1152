"""The benchmarks, each read from its official files by one small module."""

from collections.abc import Callable, Iterator
from pathlib import Path

from earmark.errors import Invalid
from earmark.evals.datasets import (
    es_memeval,
    locomo,
    longmemeval,
    memora,
    personalens,
    personamem,
    prefeval,
    realtalk,
)
from earmark.evals.history import History

DATASETS: dict[str, Callable[[Path], Iterator[History]]] = {
    "locomo": locomo.read,
    "realtalk": realtalk.read,
    "longmemeval": longmemeval.read,
    "prefeval": prefeval.read,
    "memora": memora.read,
    "personalens": personalens.read,
    "personamem": personamem.read,
    "es-memeval": es_memeval.read,
}


def read(name: str, path: Path) -> Iterator[History]:
    """Stream a set's histories from its file or folder."""
    if name not in DATASETS:
        raise Invalid(f"unknown benchmark {name!r}; the benchmarks are {', '.join(DATASETS)}")
    return DATASETS[name](Path(path))
