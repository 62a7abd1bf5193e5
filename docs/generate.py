"""Write the pages of the reference that come from the code: options, Python names and JSON keys.

    python docs/generate.py

To change their words, change an option's help or a docstring, and run this again.
"""

import ast
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main
from pydantic import BaseModel

import tabthink
from tabthink.agents.llm.tokens import Estimate
from tabthink.api import demo, export, fit, predict, queries, report, run, suspects, view
from tabthink.cli import app
from tabthink.evaluation.audit.report import Audit
from tabthink.evaluation.bench.report import BenchReport
from tabthink.evaluation.leaderboard.diagnostics import Diagnostics
from tabthink.evaluation.leaderboard.leaderboard import Leaderboard
from tabthink.evaluation.suites.attention import AttentionReport
from tabthink.evaluation.suites.imported.scoring import ImportedReport
from tabthink.evaluation.suites.runs import SuiteResult
from tabthink.graph.predict.stored_run import StoredRun
from tabthink.graph.trace.trace_types import RowTrace
from tabthink.store.text.built_table import BuiltTable, TableMetadata
from tabthink.tools.answers.answer import Answer
from tabthink.tools.answers.description import SourceDescription
from tabthink.views.terminal.options.commands import value_name

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written from the code by `python docs/generate.py`. Do not edit. -->"
PYTHON = """\
These are the names that `tabthink` exports. Its submodules are not part of its interface.
`help(NAME)` adds an example. [Estimators](estimators.md) has the rules for those two classes.

An answer, a leaderboard, an audit, a description and a suite's report each have `to_json()`.
Their attributes follow the [keys of `--json`](json.md). An answer's `frame` is its whole result.
A leaderboard has `to_pandas()`, and keeps precision, recall and calibration under `diagnostics`."""
BUILT_TABLE = """\
`tabulate` returns this. `frame` is the table in polars, and `to_pandas()` gives it in pandas.
`cells` has each cell's passage, offsets and mark. `complete` says whether all text was read."""

# For each command: a remark, and the classes and functions that give its keys.
RESULTS = {
    "ask": ("With `--questions`, it prints a list of these.", Answer),
    "describe": ("", SourceDescription),
    "tabulate": ("", BuiltTable.to_json, TableMetadata),
    "report": ("Each answer is as for [`ask`](#ask).", report.WrittenReport.to_json),
    "fit": ("", fit.fit),
    "predict": ("", predict.predict, StoredRun.overview),
    "export": ("", export.export_model),
    "suspects": ("", suspects.suspects),
    "evaluate": ("An undefined score is null.", Leaderboard.to_json, Diagnostics, Leaderboard),
    "audit": ("", Audit),
    "bench": (
        "`tasks` is a mapping by task, and a `ranking`'s keys stand in its place.",
        BenchReport,
    ),
    "queries make": ("", queries.make),
    "queries import": ("", queries.import_questions),
    "queries score": (
        "Only an imported suite has `sources`, `accuracy`, `refused`, `unflagged` and `by_tag`. "
        "Their keys are strategies, after the file's name if two files share one.",
        ImportedReport,
    ),
    "queries run": ("It has the keys of `queries score`, and these.", SuiteResult),
    "queries attention": ("", AttentionReport),
    "trace": (
        "Every run has `kind`, `run` and `status`. A prediction run adds these.",
        *(StoredRun.overview, StoredRun.outcome, StoredRun.summary),
    ),
    "trace --row": ("These are a predicted row's. A question's are those of `ask`.", RowTrace),
    "view --export": ("While they serve, `view` and `serve` print `url`.", view._export),
    "demo": ("Each part is as for its own command.", demo.demo),
    "--dry-run": ("The keys of `counts` stand in its place.", Estimate),
}
# Fields that `to_json` spreads out or leaves out.
UNPRINTED = {"Leaderboard.diagnostics", "SuiteResult.report", "TableMetadata.left_out_rows"}
# Fields whose inner keys follow the engine, and may change with it.
OPAQUE = {"Answer.request", "Definition.learning", "TableMetadata.learned", "RowTrace.steps"}
OPAQUE |= {"RowTrace.interval"}


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(heads), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def names(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def sections(thing: Any) -> defaultdict[str, str]:
    """A docstring's sections by their titles. What comes before them is under ""."""
    parts = ["", *re.split(r"(?m)^(\w+):\n", inspect.getdoc(thing) or "")]
    return defaultdict(str, zip(parts[::2], map(textwrap.dedent, parts[1::2]), strict=True))


def entries(section: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w[\w, ]*): (.*)", re.sub(r"\n +", " ", section)))


def prose(thing: Any) -> str:
    return " ".join(sections(thing)[""].split())


def commands(group: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name in group.list_commands(None):
        found = group.commands[name]
        if hasattr(found, "commands"):
            yield from commands(found, f"{name} ")
        else:
            yield path + name, found


def option_row(option: Any) -> tuple[str, str, str]:
    spelled = " ".join(
        filter(None, ["/".join(option.opts + option.secondary_opts), value_name(option)])
    )
    if option.param_type_name == "argument":
        spelled = option.metavar
    text = option.help + (
        " Repeatable." if option.multiple and "repeatable" not in option.help else ""
    )
    default = "" if option.default is None or option.default is False else str(option.default)
    return f"`{spelled}`", "required" if option.required else default.replace("True", "on"), text


def options_page() -> Iterator[str]:
    yield "# Commands and options"
    yield "`--help` shows the same. The [groups of options](#groups-of-options) come last."
    heads, takers = ("Option", "Default", "Meaning"), defaultdict(lambda: defaultdict(list))
    for name, command in commands(typer.main.get_command(app)):
        yield f"## {name}"
        yield f"{command.help}\n\n```console\n{command.epilog.splitlines()[-1]}\n```"
        yield table(heads, (option_row(p) for p in command.params if not p.rich_help_panel))
        grouped = [p for p in command.params if p.rich_help_panel]
        for option in grouped:
            takers[option.rich_help_panel][option_row(option)].append(name)
        if panels := dict.fromkeys(option.rich_help_panel for option in grouped):
            links = (f"[{panel}](#{panel.lower().replace(' ', '-')})" for panel in panels)
            yield f"More options: {', '.join(links)}."
    yield "## Groups of options"
    for panel, options in takers.items():
        yield f"### {panel}"
        for those in sorted(dict.fromkeys(map(tuple, options.values())), key=len, reverse=True):
            yield f"For {names(those)}:"
            yield table(heads, (row for row, own in options.items() if tuple(own) == those))


def called(name: str, function: Any) -> str:
    """As in `reasons(X, n=3)`."""
    given = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def members(kind: type) -> Iterator[tuple[str, str]]:
    """Its own documented methods and properties. An async twin is named beside its method."""
    for name, member in inspect.getmembers(kind):
        function = member.fget if isinstance(member, property) else member
        own = inspect.isfunction(function) and function.__module__.startswith("tabthink")
        if own and name[0] != "_" and not inspect.iscoroutinefunction(function) and prose(function):
            twin = f" Async: `a{name}`." if hasattr(kind, f"a{name}") else ""
            yield (
                f"`{called(name, member) if member is function else name}`",
                prose(function) + twin,
            )


def python_page() -> Iterator[str]:
    yield "# Python"
    yield PYTHON
    seen: dict[tuple[str, str, str], str] = {}
    for name in sorted(tabthink.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(tabthink, name)
        if inspect.iscoroutinefunction(thing):
            continue
        parts, twin = sections(thing), f"a{name}" in tabthink.__all__
        yield f"## {name}"
        yield prose(thing) + (f" Its async twin is `a{name}`." if twin else "")
        if inspect.isclass(thing) and issubclass(thing, Exception):
            yield f"Its base class is `{thing.__base__.__name__}`."
            continue
        if parts["Returns"]:
            yield f"Returns: {' '.join(parts['Returns'].split())}"
        told = {n: t for given, t in entries(parts["Args"]).items() for n in given.split(", ")}
        if not told:
            yield f"`{called(name, thing)}`"
            continue
        rows = [
            (
                f"`{p.name}`",
                "" if p.default is p.empty else f"`{p.default!r}`",
                told.get(p.name, ""),
            )
            for p in inspect.signature(thing).parameters.values()
        ]
        if name == "TabThinkRegressor":
            yield "Its parameters and methods are the classifier's, without `predict_proba`."
            continue
        # A long list names what an earlier one has explained.
        again = [row for row in rows if row in seen] if len(rows) > 10 else []
        yield table(("Parameter", "Default", "Meaning"), (r for r in rows if r not in again))
        for first in dict.fromkeys(seen[row] for row in again):
            same = ", ".join(row[0] for row in again if seen[row] == first)
            yield f"As for [`{first}`](#{first.lower()}): {same}."
        seen = dict.fromkeys(rows, name) | seen
        if name == "TabThinkClassifier":
            yield table(("Method or attribute", "Meaning"), members(thing))
    yield "## Run"
    yield "`open_run` and an estimator's `run` return this. `path` is its folder."
    yield table(("Method", "Meaning"), members(run.Run))
    yield "## BuiltTable"
    yield BUILT_TABLE


def syntax(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def keys(source: Any) -> dict[str, tuple[Any, str]]:
    """The type and meaning of each field of a class, or of each key that a function returns."""
    if inspect.isfunction(source):
        told = entries(sections(source)["Keys"])
        returned = (node.value for node in ast.walk(syntax(source)) if isinstance(node, ast.Return))
        found = (key for node in returned if isinstance(node, ast.Dict) for key in node.keys if key)
        return {key.value: (None, told.get(key.value, "")) for key in found}
    if is_dataclass(source):
        kinds = {field.name: field.type for field in fields(source)}
    else:
        kinds = {n: f.annotation for n, f in source.model_fields.items() if not f.exclude}
    told = {
        field.target.id: " ".join(after.value.value.split())
        for base in source.__mro__[::-1]
        if base.__module__.startswith("tabthink")
        for field, after in pairwise(syntax(base).body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
    printed = (name for name in kinds if f"{source.__name__}.{name}" not in UNPRINTED)
    return {name: (kinds[name], told.get(name, "")) for name in printed}


def records(kind: Any) -> Iterator[type]:
    if inspect.isclass(kind) and (is_dataclass(kind) or issubclass(kind, BaseModel)):
        yield kind
    else:
        for part in get_args(kind):
            yield from records(part)


def key_table(sources: Iterable[Any], wanted: list[type]) -> Iterator[str]:
    """Keys with no more to say than their name share a line. Nested records join `wanted`."""
    said: dict[str, str] = {}
    for source in sources:
        for name, (kind, text) in keys(source).items():
            opaque = f"{source.__name__}.{name}" in OPAQUE
            nested = [] if opaque else [each for each in records(kind) if each is not Answer]
            wanted += (each for each in nested if each not in wanted)
            links = [f"See [{n.__name__}](#{n.__name__.lower()})." for n in nested]
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            text = re.sub(r"\b(None|NaN)\b", "null", " ".join([text, *links]).strip())
            text += f" One of {names(choices)}." if choices else ""
            said[name] = said.get(name) or re.sub(r"(^|\. )null", r"\1Null", text.strip())
    if any(said.values()):
        yield table(("Key", "Meaning"), ((f"`{n}`", text) for n, text in said.items() if text))
    if plain := [name for name, text in said.items() if not text]:
        yield f"{'Other keys' if any(said.values()) else 'Keys'}: {names(plain)}."


def json_page() -> Iterator[str]:
    yield "# The keys of `--json`"
    yield "Warnings go to stderr, and JSON to stdout. [Nested objects](#nested-objects) follow."
    wanted: list[type] = []
    for name, (remark, *sources) in RESULTS.items():
        yield from filter(None, [f"## {name}", remark])
        yield from key_table(sources, wanted)
    yield "## Nested objects"
    for kind in wanted:
        yield f"### {kind.__name__}"
        yield from filter(None, [ast.get_docstring(syntax(kind))])
        yield from key_table([kind], wanted)


def pages() -> dict[Path, str]:
    made = {"options.md": options_page(), "python.md": python_page(), "json.md": json_page()}
    return {FOLDER / name: "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
