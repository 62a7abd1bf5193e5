from support.llm_client import question
from tabthink.agents.llm.settings import LLM
from tabthink.agents.llm.tokens import CostCounter, count_tokens, input_tokens
from tabthink.store.runs.journal import Call, Journal


def test_words_digits_and_marks_are_tokens():
    assert count_tokens("the row\n1|0|12") == 9


def test_a_dry_run_counts_each_request_once_and_skips_what_is_bought():
    llm, journal = LLM("model", max_tokens=100), Journal("run", (1e6, 2e6))
    journal.finish(
        Call(0, question("bought").key(llm), "count", 1, 0.0, 100, None, reply='{"n": 1}')
    )
    counter = CostCounter(llm, journal)
    replies = [counter.add(question(name)) for name in ("a", "a", "b", "bought")]
    assert [reply.value for reply in replies] == [None, None, None, 1]
    result = counter.result({"rows": 4})
    sent = 2 * input_tokens(question("a"))
    assert (result.calls, result.reused_calls, result.input_tokens) == (2, 1, sent)
    assert (result.cost, result.max_cost) == (sent + 2 * 120, sent + 2 * 200)
    assert (result.sample_prompt, result.to_json()["rows"]) == ("Question a", 4)
