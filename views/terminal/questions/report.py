"""What `report` says once it has written its file."""

from collections.abc import Sequence
from pathlib import Path

from ....store.base.wording import counted
from ....tools.answers.answer import Answer
from ...report.documents import Section
from ..console import say
from .answers import show_run


def show_report(
    answers: Sequence[Answer], failed: Sequence[Answer], out: Path, saved: Path | None
) -> None:
    for answer in (each for whole in answers for each in (whole, *whole.parts)):
        title = answer.question + "." * answer.question[-1:].isalnum()
        if any(answer is other for other in failed):
            say(f"Failed: {title} {answer.reason}", style="red")
        elif answer.status == "unanswerable":
            say(f"No answer: {title} {answer.reason}", style="dim")
        for caution in Section(answer).cautions:
            say(f"Warning: {title} {caution}", style="yellow")
    answered = sum(answer.status != "unanswerable" for answer in answers)
    say(f"Wrote {out}, with answers to {answered:,} of {counted(len(answers), 'question')}.")
    if saved is not None:
        say(f"Wrote {saved}. Give it as --questions to replay them with no LLM.")
    if asked := [answer for answer in answers if answer.run]:
        show_run(asked[-1])
