"""Groups of command-line options, declared once and shared between commands."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from ....agents.llm.settings import LLM, default_llm_name
from ....store.base.errors import InputError
from ....store.base.settings import Option
from ....store.base.wording import option_name


def option(text: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


def argument(text: str, metavar: str) -> Any:
    return typer.Argument(help=text, metavar=metavar, show_default=False)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of settings as one parameter; Typer sees its fields."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)
    }
    fields = {
        name: [p for p in inspect.signature(group).parameters.values() if _is_option(p)]
        for name, group in groups.items()
    }

    def key(group: str, field: inspect.Parameter) -> str:
        """An option may share its name with an argument, as --table does with TABLE."""
        shared = group in groups and field.name in declared.keys() - groups.keys()
        return f"{group}_{field.name}" if shared else field.name

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            given = {field.name: values.pop(key(name, field)) for field in fields[name]}
            values[name] = group(**{k: v for k, v in given.items() if v is not None})
        command(**values)

    flat = [
        _for_typer(p, key(name, p))
        for name, own in declared.items()
        for p in fields.get(name, [own])
    ]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def _is_option(parameter: inspect.Parameter) -> bool:
    return get_origin(parameter.annotation) is Annotated


def _for_typer(parameter: inspect.Parameter, key: str) -> inspect.Parameter:
    name = parameter.name
    parameter = parameter.replace(name=key, kind=inspect.Parameter.KEYWORD_ONLY)
    match get_args(parameter.annotation):
        case (kind, Option() as own):
            if get_origin(kind) is Sequence:
                kind, parameter = list[str] | None, parameter.replace(default=None)
            # A switch that is off by default needs no --no- form.
            spelled = parameter.default is False or key != name
            flag = [f"--{name.replace('_', '-')}"] if spelled else []
            shown = typer.Option(
                *flag, help=own.help, metavar=own.metavar, rich_help_panel=own.panel
            )
            return parameter.replace(annotation=Annotated[own.typed or kind, shown])
    return parameter


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
RunOption = Annotated[
    Path | None,
    option("The run folder. By default, one under tabthink-runs/ named by content.", "RUN"),
]
Escape = Annotated[
    bool,
    typer.Option(
        "--escape/--no-escape",
        help="In a CSV, put ' before text that a spreadsheet would run as a formula.",
        rich_help_panel="Files",
    ),
]


# Each of the LLM's own options, with None for one that is not given.
_LLMFields: Any = make_dataclass(
    "_LLMFields",
    [(name, Annotated[kind, own], None) for name, (kind, own) in LLM.options().items()],
    frozen=True,
)


@dataclass(frozen=True)
class _LLMChoice:
    llm: Annotated[
        str | None,
        Option("The model's name. With no LLM, nothing leaves this machine.", "NAME", "LLM"),
    ] = None
    dry_run: Annotated[bool, Option("Estimate calls and cost, and send nothing.", None, "LLM")] = (
        False
    )


@dataclass(frozen=True)
class LLMOptions(_LLMFields, _LLMChoice):  # type: ignore[misc]
    def settings(self) -> LLM | None:
        """The LLM that the options describe; None without --llm."""
        given = {name: vars(self)[name] for name in LLM.options() if vars(self)[name] is not None}
        if self.llm is None:
            if given or self.dry_run:
                raise InputError(f"{option_name(next(iter(given), 'dry_run'))} needs --llm NAME.")
            return None
        if self.price is not None:
            given["price"] = _price(self.price)
        return LLM(self.llm, **given)

    def or_default(self) -> "LLMOptions":
        """With the model that TABTHINK_LLM names, unless --llm is given."""
        return replace(self, llm=self.llm or default_llm_name())

    def required(self) -> LLM:
        llm = self.settings()
        if llm is None:
            raise InputError(
                "This command needs an LLM. For a hosted one, set OPENAI_API_KEY and add "
                "--llm gpt-4o-mini; for a local one, add --llm NAME "
                "--base-url http://localhost:11434/v1 (any OpenAI-compatible server)."
            )
        return llm


def _price(text: str) -> tuple[float, float]:
    try:
        price_in, price_out = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--price takes two numbers, such as 0.15,0.60; got {text!r}.") from None
    return price_in, price_out
