from support.llm_client import question
from tabthink.agents.llm.settings import LLM
from tabthink.graph.llm_job import Job
from tabthink.store.runs.journal import Usage
from tabthink.views.terminal.usage import show_estimate, show_fallbacks, usage_line


def test_usage_names_failures_cost_and_estimates_only_when_there_are_some():
    assert usage_line(Usage(1, 0, 1200, 30)) == "LLM: 1 call, 1,200 input and 30 output tokens."
    assert usage_line(Usage(5, 2, 10, 3, 0.0123, 1)) == (
        "LLM: 5 calls (2 failed), 10 input and 3 output tokens, $0.0123; "
        "tokens are estimated for 1 call."
    )


def test_fallbacks_are_counted_by_cause_with_the_way_out(capsys):
    show_fallbacks({})
    assert capsys.readouterr().out == ""
    show_fallbacks({"server_error": 1, "truncated": 3})
    shown = capsys.readouterr().out
    assert "4 rows fell back to the statistical answer (3 truncated, 1 server error)" in shown
    assert "raise --max-tokens" in shown


def test_a_dry_run_shows_its_prompt_as_inert_text(capsys):
    job = Job(LLM("model", base_url="http://127.0.0.1:1/v1"), None, print)
    show_estimate(job.estimate("ask", {}, [question("[red]\x1b[2J")], {"hard_rows": 1200}))
    shown = capsys.readouterr().out
    assert "Question [red]\\x1b[2J" in shown
    assert "Hard rows      1,200" in shown
    assert "give --price" in shown
