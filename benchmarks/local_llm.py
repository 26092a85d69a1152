"""Serve a SmolLM2 model on loopback with llama.cpp, as a reader and judge that need no key.

    python benchmarks/local_llm.py HuggingFaceTB/SmolLM2-1.7B-Instruct --port 8080

Needs `llama-server` (on PATH, or named by LLAMA_SERVER) and `pip install gguf safetensors
ml-dtypes`. The first run converts the model's safetensors to an 8-bit GGUF file, and keeps it.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import gguf
import httpx
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16, which the weights are stored in)
import numpy as np
from safetensors import safe_open

from earmark.errors import EarmarkError, Invalid, Unavailable
from earmark.language.hub import model_file

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "earmark" / "gguf"
_CONTEXT_TOKENS = 4096
_START_S = 120


def server_binary() -> str | None:
    """Where `llama-server` is, if it is installed."""
    return shutil.which(os.environ.get("LLAMA_SERVER") or "llama-server")


@contextmanager
def local_llm(
    model: str = SMALL, *, port: int = 0, threads: int = 1, cache: Path = CACHE
) -> Iterator[str]:
    """Run `model`, and yield its OpenAI-compatible base URL. Port 0 takes a free one.

    llama.cpp's threads spin while they wait for each other, so ask for no more than are idle.
    With -1 it takes every core.
    """
    binary = server_binary()
    if binary is None:
        raise Unavailable("llama-server is not on PATH; install llama.cpp, or set LLAMA_SERVER")
    command = [binary, "--model", str(build_gguf(model, cache)), "--alias", model]
    port = _free(port)
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", str(_CONTEXT_TOKENS)]
    command += ["--threads", str(threads)]
    with TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            if not _becomes_ready(server, port):
                log.seek(0)
                tail = log.read()[-1000:].decode(errors="replace")
                raise Unavailable(f"llama-server did not start:\n{tail}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def build_gguf(model: str, cache: Path = CACHE) -> Path:
    """Convert a SmolLM2 model, unless that was done before."""
    target = cache / f"{model.replace('/', '--')}-q8_0.gguf"
    if target.exists():
        return target
    config = _json(model, "config.json")
    if config["model_type"] != "llama" or "smollm2" not in model.lower():
        raise Invalid(f"{model} is not a SmolLM2 model")
    cache.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_suffix(f".{os.getpid()}.part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    _add_shape(writer, config)
    _add_vocabulary(writer, model, config)
    _add_weights(writer, model, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return unfinished.replace(target)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    tokenizer = _json(model, "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_json(model, "tokenizer_config.json")["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, model: str, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    with safe_open(model_file(model, "model.safetensors"), framework="numpy") as weights:
        for key in weights.offset_keys():
            tensor = weights.get_tensor(key).astype(np.float32)
            if heads := rotated.get(key.split(".")[-2]):
                # The hub keeps each head's two rotary halves apart, and llama.cpp interleaves them.
                halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            name = names.get_name(key, try_suffixes=(".weight",))
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor)
            else:
                writer.add_tensor(name, gguf.quantize(tensor, eight_bit), raw_dtype=eight_bit)


def _json(model: str, name: str) -> Any:
    return json.loads(model_file(model, name).read_bytes())


def _free(port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise Unavailable(f"cannot listen on port {port}: {error.strerror}") from None


def _becomes_ready(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _START_S
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(f"http://127.0.0.1:{port}/health").is_success:
                    return True
            time.sleep(0.1)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", nargs="?", default=LARGE)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--threads", type=int, default=-1, help="default: every core")
    parser.add_argument("--cache", type=Path, default=CACHE)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server stops too.
    try:
        with local_llm(
            options.model, port=options.port, threads=options.threads, cache=options.cache
        ) as url:
            print(
                f"export EARMARK_LLM_BASE_URL={url} EARMARK_LLM_MODEL={options.model}", flush=True
            )
            signal.pause()
    except KeyboardInterrupt:
        return
    except EarmarkError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
