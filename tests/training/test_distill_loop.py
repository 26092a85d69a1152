"""The loop on the real SmolLM2-135M-Instruct, at a size that shows the wiring and no more."""

import json
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from earmark import Settings
from earmark.errors import Invalid
from earmark.training.distill.chat import Chat
from earmark.training.distill.recipe import Recipe
from earmark.training.distill.tuning import make_trainer, tunable, tune
from tests.training.distilling import command_line, lines

pytestmark = pytest.mark.extras
pytest.importorskip("trl")


class Killed(BaseException):
    pass


def talk(*contents):
    roles = ["system", *["user", "assistant"] * 2]
    return {"messages": [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]}


def weights(adapter):
    return load_file(Path(adapter, "adapter_model.safetensors"))


def test_two_rounds_tune_the_student_and_then_the_tuned_one(monkeypatch, capsys, tmp_path):
    distill = command_line(monkeypatch, capsys)
    (recipe := tmp_path / "tiny.toml").write_text(
        "users = 1\ntest_users = 1\nk = 1\nreply_tokens = 12\nbatch_size = 2\n"
        "later_learning_rate = 1e-5"
    )
    command = ("run", tmp_path / "run", "--recipe", recipe, "--rounds", 2)
    status, out, _ = distill(*command, "--json")
    assert status == 0
    result = json.loads(out)
    first, second = result["rounds"]

    assert first["tuning"]["losses"][-1] < first["tuning"]["losses"][0]
    assert second["data"]["student_right"] > first["data"]["student_right"]
    assert lines(Path(first["data"]["chat"])) != lines(Path(second["data"]["chat"]))
    old, new = (weights(each["tuning"]["adapter"]) for each in (first, second))
    moved = max(abs(new[name] - old[name]).max() for name in old)
    assert 0 < moved < 1e-3  # It went on from the first adapter.
    rows = result["scores"]["rows"]
    right = {row["condition"]: row["value"] for row in rows if row["name"] == "Right in all"}
    assert right["round 2 − before"] == pytest.approx(right["round 2"] - right["before"])
    replies = [case["replies"] for case in result["scores"]["details"]]
    assert any(said["round 1"]["reply"] != said["before"]["reply"] for said in replies)

    monkeypatch.setattr("earmark.training.distill.local.load", None)  # Nothing is left to do.
    assert "Abstains falsely" in distill(*command)[1]
    assert "(epochs)" in distill(*command, "--epochs", 2)[2]


def test_the_loss_is_on_the_last_reply_alone(tmp_path):
    chats = [Chat(**talk("Be brief.", "Hello?", "Hello.", "Where do I live?", "In Leeds."))]
    trainer = make_trainer(tunable(Recipe().student, Settings()), chats, tmp_path, Recipe())
    [labels] = next(iter(trainer.get_train_dataloader()))["labels"]
    assert trainer.processing_class.decode(labels[labels >= 0]).strip() == "In Leeds.<|im_end|>"


def test_killed_tuning_resumes_to_the_same_weights(tmp_path):
    data = tmp_path / "chat.jsonl"
    data.write_text("\n".join(json.dumps(talk("Count.", f"{n}?", f"{n + 1}.")) for n in range(4)))
    recipe, steps = Recipe(batch_size=1, save_steps=2, lora_rank=2), []

    def kill(_, done, total):
        if done == 3:
            raise Killed

    whole = tune([data], tmp_path / "whole", recipe, Settings(), lambda *_: None)
    with pytest.raises(Killed):
        tune([data], tmp_path / "out", recipe, Settings(), kill)
    (tmp_path / "out/checkpoints/checkpoint-4").mkdir()  # As a kill while saving leaves it.
    with pytest.raises(Invalid, match=r"\(seed\)"):
        tune([data], tmp_path / "out", recipe.model_copy(update={"seed": 1}), Settings(), kill)
    resumed = tune([data], tmp_path / "out", recipe, Settings(), lambda _, n, __: steps.append(n))

    assert (steps, resumed.losses) == ([3, 4], whole.losses)
    expected = weights(whole.adapter)
    assert all((found == expected[name]).all() for name, found in weights(resumed.adapter).items())
