"""A Hugging Face model on this machine, with or without a LoRA adapter. It needs `train`."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from earmark.errors import Invalid, Unavailable
from earmark.language.hub import model_folder, unreachable
from earmark.training.distill.cases import Case

_NEEDS = ("torch", "transformers", "peft", "trl", "datasets")
_BATCH = 16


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
) -> Iterator[tuple[Case, str]]:
    model, tokenizer = load(name, models)
    if is_adapter(name):
        model = model.merge_and_unload()
    tokenizer.padding_side = "left"
    alike = sorted(cases, key=lambda case: len(case.context))  # So that little is padding.
    for start in range(0, len(alike), _BATCH):
        batch = alike[start : start + _BATCH]
        prompts = tokenizer.apply_chat_template(
            [_prompt(case) for case in batch],
            add_generation_prompt=True,
            enable_thinking=False,
            padding=True,
            return_dict=True,
            return_tensors="pt",
        ).to(model.device)
        tokens = model.generate(
            **prompts,
            max_new_tokens=max_tokens,
            do_sample=False,
            pad_token_id=tokenizer.pad_token_id,
        )
        new = tokens[:, prompts["input_ids"].shape[1] :]
        replies = tokenizer.batch_decode(new, skip_special_tokens=True)
        yield from zip(batch, map(str.strip, replies), strict=True)


def _prompt(case: Case) -> list[dict[str, str]]:
    said = {"system": case.system, "user": case.question.text}
    return [{"role": role, "content": content} for role, content in said.items()]
