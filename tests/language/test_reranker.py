from concurrent.futures import ThreadPoolExecutor

import pytest

from earmark import Settings
from earmark.errors import Invalid, Unavailable
from earmark.language.reranker import load_reranker

ANSWERS = {
    "what is my dog called?": "My dog is a beagle, and we named him Biscuit.",
    "where does my sister live?": "My sister moved to Lisbon for a job at the port.",
    "what am I allergic to?": "I have a peanut allergy, so my throat closes up.",
    "when is the budget meeting?": "The budget meeting got pushed to Thursday.",
}


@pytest.fixture
def reranker(settings):
    return load_reranker(settings.reranker, settings.models)


@pytest.mark.parametrize("query", ANSWERS)
def test_the_passage_that_answers_scores_highest(reranker, query):
    assert max(ANSWERS.values(), key=lambda text: reranker.score(query, text)) == ANSWERS[query]


def test_threads_get_exactly_the_scores_of_a_lone_caller(reranker):
    pairs = [(query, passage) for query in ANSWERS for passage in ANSWERS.values()]
    alone = [reranker.score(*pair) for pair in pairs]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: reranker.score(*pair), pairs)) == alone


def test_a_long_pair_loses_the_end_of_its_passage_and_keeps_its_query(reranker):
    passage = "My dog is called Biscuit. " + "It rained all day. " * 30
    whole = reranker.score("what is my dog called", passage)
    assert reranker.score("what is my dog called", passage + "More. " * 100_000) == whole
    assert reranker.score("what is my dog eating", passage) < whole


@pytest.mark.parametrize("odd", ["", " ", "🐕", "犬の名前", "why " * 5000], ids=range(5))
def test_any_text_gets_a_score(reranker, odd):
    for pair in [(odd, odd), (odd, "a dog"), ("a dog", odd)]:
        assert -20 < reranker.score(*pair) < 20


def test_a_reranker_is_loaded_once(reranker):
    settings = Settings.load()
    assert load_reranker(settings.reranker, settings.models, "onnx") is reranker


def test_another_architecture_is_refused_and_the_torch_extra_named(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "xlm-roberta"}')
    with pytest.raises(Invalid, match=r"xlm-roberta.*`torch` extra"):
        load_reranker(str(tmp_path))


def test_damaged_weights_are_named(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    (tmp_path / "model.safetensors").write_text("cut short")
    with pytest.raises(Unavailable, match=r"cannot read .*model\.safetensors"):
        load_reranker(str(tmp_path))
