"""Eight questions on a small made-up table, put to a real model. Running it again resumes.

    python benchmarks/questions/eight_questions.py RUN --llm NAME --base-url URL [--small-model]

Four fit a typed request, and four need SQL. With --simple, eight others are asked, which all fit
one. The model is sent no rows, so each takes one call unless its query goes back to it.
This shows what a model does; it is too few to give a rate.
"""

import argparse
import json

import polars as pl

from tabthink import LLM, ask
from tabthink.tools.answers.matching import Expected, same_result

SALES = pl.DataFrame(
    {
        "shop": ["Harbour", "Mill", "Quay", "Forge", "Green", "Abbey"],
        "town": ["Oslo", "Bergen", "Oslo", "Bergen", "Oslo", "Tromsø"],
        "sales": [120, 80, 45, 200, 35, 20],
        "costs": [100, 90, 15, 150, 40, 10],
    }
)
QUESTIONS = {
    "How many shops are in Bergen?": [2],
    "What are the total sales in Oslo?": [200],
    "Which shop has the lowest costs?": ["Abbey"],
    "Which shops have sales above 100?": ["Harbour", "Forge"],
    "Which shops have higher costs than sales?": ["Mill", "Green"],
    "How much more did Forge sell than Mill?": [120],
    "Which shop is listed after Quay?": ["Forge"],
    "Which towns have more than two shops?": ["Oslo"],
}
SIMPLE = {
    "How many shops are there?": [6],
    "How many shops are in Bergen or Tromsø?": [3],
    "What are the average costs in Bergen?": [120],
    "Which shop has the highest sales?": ["Forge"],
    "Which shops in Oslo have costs under 50?": ["Quay", "Green"],
    "What are the total costs?": [405],
    "Which shops are in Tromsø?": ["Abbey"],
    "How many shops have sales of at least 80?": [3],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--llm", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--small-model", action="store_true")
    parser.add_argument("--simple", action="store_true")
    given = parser.parse_args()
    llm = LLM(given.llm, base_url=given.base_url, concurrency=1, timeout=900)
    settings = {"run": given.run, "small_model": given.small_model, "table_tokens": 0}
    settings |= {"bare": True}
    for question, truth in (SIMPLE if given.simple else QUESTIONS).items():
        answer = ask(SALES, question, llm=llm, **settings)
        line = answer.model_dump(include={"question", "answer", "words", "reason", "warnings"})
        # An amount may stand beside a name.
        first = None if answer.frame is None else answer.frame.to_series().to_list()
        given_first = answer.answer if answer.request else first
        line["right"] = same_result(given_first, Expected([[value] for value in truth]))
        line["typed"], line["calls_so_far"] = answer.request is not None, answer.usage.calls
        print(json.dumps(line), flush=True)
