"""How a setting is declared: once, as a dataclass field with its default, limits and help.

    neighbors: Annotated[int, Option("Neighbours for each row.", "K", ge=1, le=200)] = 10

The command line makes an option of such a field, and the estimators document it by the same text.
Modules of settings import nothing heavy, since `--help` reads them.
"""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import fields
from functools import cache, wraps
from inspect import Parameter, cleandoc, isclass, signature
from typing import Annotated, Any, Self, TypeVar, get_args

from .errors import InputError
from .wording import keyword_name, option_name

T = TypeVar("T")


class Option:
    """A setting's help, and its limits as keywords of `pydantic.Field`.

    `typed` is the option's type on the command line, where that differs from the field's.
    """

    def __init__(
        self,
        help: str,
        metavar: str | None = None,
        panel: str | None = None,
        *,
        typed: Any = None,
        **limits: Any,
    ) -> None:
        self.help, self.metavar, self.panel = help, metavar, panel
        self.typed, self.limits = typed, limits


class Settings:
    """The base of a frozen dataclass of settings, which are checked when it is made."""

    def __post_init__(self) -> None:
        from pydantic import ValidationError

        for name, (kind, option) in self.options().items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, _adapter(kind, option).validate_python(value))
            except ValidationError as error:
                cause = error.errors()[0]["msg"]
                raise InputError(f"Cannot use {option_name(name, value)}. {cause}.") from None

    @classmethod
    @cache
    def options(cls) -> dict[str, tuple[Any, Option]]:
        """The type and the option of each field that has one."""
        declared = {field.name: get_args(field.type) for field in fields(cls)}  # type: ignore[arg-type]
        return {name: a for name, a in declared.items() if a and isinstance(a[-1], Option)}

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """From those of a Python caller's keywords that are its own."""
        own = {name: keyword_name(name) for name in cls.options()}
        return cls(**{name: keywords[key] for name, key in own.items() if key in keywords})


def document(target: Any, *groups: type[Settings]) -> None:
    """Put the help of each setting that `target` takes where its docstring says `{settings}`."""
    taken = signature(target).parameters
    lines = (
        f"{keyword_name(name)}: {option.help}"
        for group in groups
        for name, (_, option) in group.options().items()
        if keyword_name(name) in taken
    )
    if target.__doc__:
        target.__doc__ = cleandoc(target.__doc__).replace("{settings}", "\n    ".join(lines))


def with_keywords(
    function: Callable[..., Coroutine[Any, Any, T]],
) -> Callable[..., Coroutine[Any, Any, T]]:
    """Let a function take whole groups of settings, while its callers give their fields.

    Its signature and its docstring list each field, so that `help` hides none.
    """
    declared = signature(function)
    kinds = {name: parameter.annotation for name, parameter in declared.parameters.items()}
    groups = {n: kind for n, kind in kinds.items() if isclass(kind) and issubclass(kind, Settings)}
    flat: list[Parameter] = []
    for name, parameter in declared.parameters.items():
        if (group := groups.get(name)) is None:
            flat.append(parameter)
            continue
        flat += (
            parameter.replace(name=keyword_name(own), default=getattr(group, own), annotation=kind)
            for own, (kind, _) in group.options().items()
        )
    shown = declared.replace(parameters=flat)

    @wraps(function)
    async def call(*arguments: Any, **keywords: Any) -> T:
        given = shown.bind(*arguments, **keywords).arguments
        own = {name: value for name, value in given.items() if name in kinds.keys() - groups}
        return await function(
            **own, **{n: group.from_keywords(given) for n, group in groups.items()}
        )

    call.__signature__ = shown  # type: ignore[attr-defined]
    document(call, *groups.values())
    return call


@cache
def _adapter(kind: Any, option: Option) -> Any:
    from pydantic import Field, TypeAdapter

    return TypeAdapter(Annotated[kind, Field(**option.limits)])
