"""Sentence vectors from an ONNX model, without torch."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from earmark.language.hub import model_file
from earmark.settings import DEFAULT_EMBEDDER

Vectors: TypeAlias = NDArray[np.float32]

# MiniLM was trained on 128 tokens. Terms and claims reach the rest of a longer turn.
MAX_TOKENS = 128
_MAX_CHARS = MAX_TOKENS * 16
# Past this a batch no longer fits the CPU's cache, and gets slower per token.
_BATCH_TOKENS = 512


class Embedder(Protocol):
    """Turns texts into unit vectors. Safe to call from several threads."""

    name: str
    dimensions: int

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one row per text."""
        ...


class OnnxEmbedder:
    """A mean-pooled transformer on one thread: callers bring the parallelism."""

    def __init__(self, name: str, models: Path | None = None) -> None:
        self.name = name
        self._tokenizer = Tokenizer.from_file(str(model_file(name, "tokenizer.json", models)))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model_file(name, "onnx/model_quantized.onnx", models),
            options,
            providers=["CPUExecutionProvider"],
        )
        self._inputs = {node.name for node in self._session.get_inputs()}
        self.dimensions = int(self._run([self._tokenizer.encode("warm").ids]).shape[1])

    def embed(self, texts: Sequence[str]) -> Vectors:
        ids = [self._tokenizer.encode(text[:_MAX_CHARS]).ids for text in texts]
        vectors = np.empty((len(texts), self.dimensions), dtype=np.float32)
        for batch in batches_by_length([len(row) for row in ids]):
            vectors[batch] = self._run([ids[index] for index in batch])
        return vectors

    def _run(self, rows: list[list[int]]) -> Vectors:
        ids = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            mask[index, : len(row)] = 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return normalised((mask[:, None, :].astype(np.float32) @ states)[:, 0])


def batches_by_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Group indices so that each batch holds texts of like length, and pads little."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def normalised(vectors: Vectors) -> Vectors:
    """Scale each row to unit length."""
    lengths = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    unit: Vectors = vectors / np.maximum(lengths, np.float32(1e-9))
    return unit


def load_embedder(name: str = DEFAULT_EMBEDDER, models: Path | None = None) -> Embedder:
    """Load and warm an embedder, once per process."""
    return _load(name, models)


@cache
def _load(name: str, models: Path | None) -> Embedder:
    return OnnxEmbedder(name, models)
