"""A Hugging Face model on this machine, with or without a LoRA adapter. It needs `train`."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

from earmark.errors import Invalid, Unavailable
from earmark.language.hub import model_folder, unreachable
from earmark.training.distill.cases import Case
from earmark.training.distill.reply import Reply

_NEEDS = ("torch", "transformers", "peft", "trl", "datasets")
_BATCH = 8


def require_train() -> None:
    if missing := [name for name in _NEEDS if find_spec(name) is None]:
        raise Unavailable(
            f"a local student needs earmark[train] ({missing[0]} is missing): "
            "run pip install '.[train]' in Earmark's folder"
        )


def has_bfloat16() -> bool:
    """Whether the hardware computes in it. Where it is only emulated, float32 is far faster."""
    import torch

    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def is_adapter(name: str) -> bool:
    return Path(name, "adapter_config.json").is_file()


def load(name: str, models: Path | None, *, trainable: bool = False) -> tuple[Any, Any]:
    """The model and its tokenizer. An adapter comes on top of the model that it names."""
    import torch
    import transformers
    from peft import PeftConfig, PeftModel

    transformers.logging.disable_progress_bar()
    base = name
    try:
        if is_adapter(name):
            base = PeftConfig.from_pretrained(name).base_model_name_or_path
        # An absolute path, because a new adapter records it.
        source = str(folder.resolve()) if (folder := model_folder(base, models)) else base
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        dtype = torch.bfloat16 if has_bfloat16() else torch.float32
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype)
        if is_adapter(name):
            model = PeftModel.from_pretrained(model, name, is_trainable=trainable)
    except OSError as error:
        raise unreachable(base, error) from error
    except (ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise Invalid(f"cannot load {name} as a causal language model: {cause}") from error
    if not tokenizer.chat_template:
        raise Invalid(f"{base} has no chat template; choose an instruction-tuned model")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), tokenizer


def answer(
    name: str, models: Path | None, cases: Sequence[Case], max_tokens: int
) -> Iterator[tuple[Case, Reply]]:
    model, tokenizer = load(name, models)
    if is_adapter(name):
        model = model.merge_and_unload()
    prompts = tokenizer.apply_chat_template(
        [case.messages() for case in cases],
        add_generation_prompt=True,
        enable_thinking=False,
        return_dict=True,
    )["input_ids"]
    shared, cache = _read_opening(model, prompts)
    stops = model.generation_config.eos_token_id
    ends = {tokenizer.pad_token_id, *(stops if isinstance(stops, list) else [stops])}
    # By length, so that little is padding.
    waiting = sorted(zip(cases, prompts, strict=True), key=lambda pair: len(pair[1]))
    for start in range(0, len(waiting), _BATCH):
        batch, rows = zip(*waiting[start : start + _BATCH], strict=True)
        tokens = _generate(model, rows, shared, cache, tokenizer.pad_token_id, max_tokens)
        for case, row in zip(batch, tokens.tolist(), strict=True):
            text = tokenizer.decode(row, skip_special_tokens=True).strip()
            yield case, Reply(text=text, cut=len(row) == max_tokens and row[-1] not in ends)


def _read_opening(model: Any, prompts: Sequence[list[int]]) -> tuple[int, Any]:
    """How many tokens all prompts open with, and their cache. That is a third of each prompt."""
    import torch
    from transformers import DynamicCache, DynamicLayer

    columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    opening = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
    cache = DynamicCache(config=model.config)
    # Padding will follow the opening, and a sliding window or a recurrent layer would count it.
    if not opening or any(type(layer) is not DynamicLayer for layer in cache.layers):
        return 0, None
    with torch.no_grad():
        model.base_model(torch.tensor([opening], device=model.device), cache=cache)
    return len(opening), cache


def _generate(
    model: Any, prompts: Sequence[list[int]], shared: int, cache: Any, pad: int, max_tokens: int
) -> Any:
    import torch

    width = max(map(len, prompts))

    def padded(rows: Iterable[list[int]], filler: int) -> Any:
        whole = [row[:shared] + [filler] * (width - len(row)) + row[shared:] for row in rows]
        return torch.tensor(whole, device=model.device)

    if cache is not None:
        cache = deepcopy(cache)
        cache.batch_repeat_interleave(len(prompts))
    return model.generate(
        input_ids=padded(prompts, pad),
        attention_mask=padded(([1] * len(prompt) for prompt in prompts), 0),
        cache=cache,
        max_new_tokens=max_tokens,
        do_sample=False,
        pad_token_id=pad,
    )[:, width:]
