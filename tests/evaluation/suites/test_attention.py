"""On a tiny random model, against attention that is worked out directly."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from tabthink import InputError, make_suite, suite_attention
from tabthink.cli import app
from tabthink.evaluation.suites import attention
from tabthink.evaluation.suites.facts import LEVELS, fact_spans
from tabthink.evaluation.suites.formats import read_suite

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

TEMPLATE = "<{{ messages[0].role }}>{{ messages[0].content }}</end>"


@pytest.fixture
def suite():
    settings = {"entities": 4, "questions": 6, "kind": "retrieval", "conditions": 1}
    make_suite("faker:people", key="name", out="s.jsonl", drop=["email", "address"], **settings)
    return read_suite("s.jsonl")


def tiny_model(family="Llama", **config):
    """One token is one character, so a token's place is its place in the text."""
    characters = tokenizers.models.BPE({chr(code): code for code in range(128)}, [])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(characters), chat_template=TEMPLATE
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "vocab_size": 128}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.5}
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        getattr(transformers, f"{family}Config")(**sizes, **heads, **config),
        attn_implementation="eager",
    )
    for part in (model, tokenizer):
        part.save_pretrained("tiny")
    return model.eval()


def directly(model, facts, question):
    """From every layer's full matrix: [layers, characters of the matching entities' lines]."""
    text = f"<user>{facts}\n\n{question.question}"
    with torch.no_grad():
        full = model(torch.tensor([[ord(c) for c in text]]), output_attentions=True).attentions
    wanted = [line for line in facts.split("\n") if any(n in line for n in question.answer)]
    places = [text.index(line) + at for line in wanted for at in range(len(line))]
    return torch.cat(full)[:, :, -len(question.question) :, places].mean((1, 2)).numpy()


@pytest.mark.parametrize("config", [{}, {"family": "Mistral", "sliding_window": 300}])
def test_attention_is_that_of_the_full_matrices(suite, config, monkeypatch):
    monkeypatch.setattr(attention, "_TOKENS_AT_ONCE", 100)
    model = tiny_model(**config)
    report = suite_attention("s.jsonl", model="tiny", level=["natural", "table", "half"])
    for level, found in report.details.items():
        weights = [directly(model, suite.facts[level], question) for question in suite.questions]
        by_layer = np.mean([each.sum(axis=1) for each in weights], axis=0)
        assert found.by_layer == pytest.approx(by_layer, rel=1e-3)
        assert report.levels[level] == pytest.approx(by_layer.mean(), rel=1e-3)
        assert found.per_token.value == pytest.approx(
            np.mean([w.mean() for w in weights]), rel=1e-3
        )
        assert found.tokens == len(suite.facts[level])
    gap = report.details["table"].against_natural.value
    assert gap == pytest.approx(report.levels["table"] - report.levels["natural"])


@pytest.mark.parametrize("level", LEVELS)
def test_each_entity_has_its_own_span(suite, level):
    text = suite.facts[level]
    spans, _ = fact_spans(level, text, 4)
    for (start, end), row in zip(spans, suite.reference.rows, strict=True):
        assert row["name"] in text[start:end]
        assert row["phone"] in text[start:end]


def test_the_command_gives_levels_and_a_plot(suite):
    tiny_model()
    words = ["queries", "attention", "s.jsonl", "--model", "tiny", "--level", "table"]
    found = json.loads(CliRunner().invoke(app, [*words, "--json", "--plot", "p.svg"]).stdout)
    assert list(found["levels"]) == ["table"]
    assert "<svg" in Path("p.svg").read_text()
    assert f"{100 * found['levels']['table']:.2f}" in CliRunner().invoke(app, words).stdout


def test_facts_that_do_not_fit_and_a_folder_with_no_model_are_refused(suite):
    tiny_model(max_position_embeddings=64)
    with pytest.raises(InputError, match="tiny reads 64"):
        suite_attention("s.jsonl", model="tiny")
    Path("empty").mkdir()
    with pytest.raises(InputError, match="Cannot load model='empty'"):
        suite_attention("s.jsonl", model="empty")
