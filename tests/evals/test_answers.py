import json
from contextlib import ExitStack

import pytest

from earmark.errors import EarmarkError, Invalid, Unavailable
from tests.evals import samples
from tests.evals.scripted import scripted

ANSWER = ("--system", "bm25", "--answer")


def prompt(request):
    return request["messages"][-1]["content"]


def is_judging(request):
    return "response_format" in request


def playing(reply, says_yes):
    """A script for both parts: the reader's one reply, and the judge's verdict on a case."""

    def script(request):
        if not is_judging(request):
            return reply
        yes = says_yes(json.loads(prompt(request)))
        return json.dumps({"verdict": "yes" if yes else "no", "score": int(yes)})

    return script


def means(results):
    return {name: score["mean"] for name, score in results["runs"][0]["summary"]["scores"].items()}


@pytest.fixture
def llm(monkeypatch):
    with ExitStack() as stack:

        def start(script):
            endpoint = stack.enter_context(scripted(script))
            monkeypatch.setenv("EARMARK_LLM_BASE_URL", endpoint.url)
            monkeypatch.setenv("EARMARK_LLM_MODEL", "reader")
            return endpoint

        yield start


def test_locomo_is_judged_with_unanswerable_questions_apart(llm, results, locomo):
    endpoint = llm(playing("archery", lambda case: "archery" in case.get("reference", "")))
    scores = means(results("locomo", locomo, *ANSWER, "--judge-model", "judge"))
    assert scores["accuracy"] == pytest.approx(1 / 3)
    assert scores["f1"] == pytest.approx(0.5 / 3)  # One of a multi-hop answer's two parts.
    assert scores["abstained"] == 0
    assert {(r["model"], is_judging(r)) for r in endpoint.requests} == {
        ("reader", False),
        ("judge", True),
    }
    read = [prompt(request) for request in endpoint.requests if not is_judging(request)]
    assert "a greyhound called Biscuit" in read[0]
    assert not any("pottery" in text for text in read)


def test_audited_answers_replace_the_published_ones(llm, results, locomo, tmp_path):
    llm(playing("Crumpet", lambda case: case["reply"] == case["reference"]))
    fix = {"question": "What is Ines's greyhound called?", "golden_answer": "Biscuit"}
    audit = samples.write(tmp_path / "errors.json", [fix | {"correct_answer": "Crumpet"}])
    options = ("locomo", locomo, *ANSWER, "--limit", 1)
    assert means(results(*options))["accuracy"] == 0
    assert means(results(*options, "--audited", audit))["accuracy"] == 1


@pytest.mark.parametrize(
    ("name", "reply", "says_yes", "expected"),
    [
        # P = 1, A = 2/3 and λ = 3/4.
        ("memora", "-", lambda c: c["check"][-5:] in ("oven?", "lour?"), {"fama": 0.75}),
        ("memora", "-", lambda c: "flour" in c["check"], {"fama": 0}),
        ("longmemeval", "3", lambda case: "reference" in case, {"accuracy": 0.5}),
        ("realtalk", "Sports.", lambda case: False, {"accuracy": 0, "f1": 0.5}),
        ("prefeval", "-", lambda case: "substantive" in case["check"], {"accuracy": 1}),
        ("prefeval", "-", lambda case: False, {"accuracy": 0}),
        ("personalens", "-", lambda case: "Borges" in case["check"], {"personalised": 0.5}),
        ("personamem", "I pick (B).", None, {"accuracy": 0.5}),
        ("personamem", "a", None, {"accuracy": 0.5}),
        ("personamem", "(a) or (b)", None, {"accuracy": 0}),
        ("personamem", "A hard one", None, {"accuracy": 0}),
        ("es-memeval", "her brother", lambda case: True, {"grade": 0.5, "f1": 0.5}),
    ],
)
def test_each_set_has_its_own_score(name, reply, says_yes, expected, llm, results, tmp_path):
    llm(playing(reply, says_yes))
    scores = means(results(name, samples.sample(name, tmp_path), *ANSWER))
    assert {score: scores[score] for score in expected} == expected


def test_a_run_that_the_llm_cut_short_resumes(llm, evaluate, locomo, tmp_path):
    working = playing("Biscuit", lambda case: True)
    out, journal = tmp_path / "out.json", tmp_path / "out.json.partial"
    command = ("locomo", locomo, *ANSWER, "--out", out)
    first = llm(lambda request: 500 if len(first.requests) > 7 else working(request))
    with pytest.raises(Unavailable):
        evaluate(*command)
    assert not out.exists()
    with pytest.raises(Invalid, match="other options"):
        evaluate(*command, "--spoken")
    journal.write_bytes(journal.read_bytes() + b'{"key": "half a li')

    second = llm(working)
    evaluate(*command)
    assert len(second.requests) == 2 * (8 - 3)
    assert len(json.loads(out.read_text())["runs"][0]["rows"]) == 8
    assert not journal.exists()


def test_a_run_that_scored_nothing_may_be_tried_with_other_options(llm, evaluate, locomo, tmp_path):
    out = tmp_path / "out.json"
    llm(lambda request: 400)
    with pytest.raises(EarmarkError):
        evaluate("locomo", locomo, *ANSWER, "--out", out)
    assert (tmp_path / "out.json.partial").exists()

    evaluate("locomo", locomo, "--limit", 1, "--out", out)
    assert len(json.loads(out.read_text())["runs"][0]["rows"]) == 1


@pytest.mark.extras
def test_a_real_model_reads_and_judges(results, locomo, monkeypatch):
    local = pytest.importorskip("benchmarks.local_llm")
    if not local.server_binary():
        pytest.skip("needs llama-server")
    with local.local_llm(local.SMALL) as url:
        monkeypatch.setenv("EARMARK_LLM_BASE_URL", url)
        monkeypatch.setenv("EARMARK_LLM_MODEL", local.SMALL)
        (row,) = results("locomo", locomo, *ANSWER, "--limit", 1, "--k", 1)["runs"][0]["rows"]
    assert "Biscuit" in row["reply"]
    assert row["scores"]["accuracy"] in (0, 1)
