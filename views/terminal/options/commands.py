"""Commands as --help shows them: grouped by job, with an example, and with no Python types."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, get_args

import typer
from typer.core import TyperCommand, TyperGroup

from ....store.base.errors import without_password

F = TypeVar("F", bound=Callable[..., None])
Purpose = Literal["Start", "Ask", "Predict", "Evaluate", "Look at a run"]


def command(
    app: typer.Typer, job: Purpose, example: str, name: str | None = None
) -> Callable[[F], F]:
    epilog = f"Example:\ntabthink {example}"
    return app.command(name, cls=_Command, rich_help_panel=job, epilog=epilog)


def value_name(parameter: Any) -> str:
    """What follows an option's name: its metavar, or its choices. A switch has neither."""
    if parameter.param_type_name == "argument":
        return ""
    return parameter.metavar or "|".join(parameter.type_descriptor.choices or ())


def _without_types(parameters: list[Any]) -> None:
    # Typer has no setting for this, and would write <bool> beside a switch.
    for parameter in parameters:
        parameter.display_type_rich = lambda ctx, own=parameter: value_name(own)


class _Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _without_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class Commands(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _without_types(self.get_params(ctx))
        super().format_help(ctx, formatter)

    def list_commands(self, ctx: Any) -> list[str]:
        jobs = {name: vars(each)["rich_help_panel"] for name, each in self.commands.items()}
        return sorted(jobs, key=lambda name: get_args(Purpose).index(jobs[name]))

    def make_context(self, *arguments: Any, **keywords: Any) -> Any:
        with _hiding_passwords():
            return super().make_context(*arguments, **keywords)

    def invoke(self, ctx: Any) -> Any:
        with _hiding_passwords():
            return super().invoke(ctx)


@contextmanager
def _hiding_passwords() -> Iterator[None]:
    """A usage error quotes what was typed, which may be a database's address."""
    try:
        yield
    except typer.TyperException as error:
        error.message = without_password(error.message)
        raise
