"""Having the LLM reconcile the parts of a long text, and the spellings of one thing."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from ...agents.llm.client import Client
from ...agents.llm.prompt import Reply
from ...agents.questions.reconciler import choose_values, propose_groups
from ...store.base.errors import InputError, StoppedError
from ...store.base.events import Listener, Notice
from ...store.base.wording import counted, listed, option_name, quoted
from ...store.tables.names import find_column
from ...store.text.columns import ColumnSpec
from ...tools.answers.queried_table import QueriedTable
from ...tools.answers.widening import corrected, merged
from ...tools.extraction.assembly import Mention, same_value
from ...tools.extraction.claims import Claim
from ...tools.extraction.corrections import Correction
from ...tools.extraction.merging import groups_of, regrouped, without_spellings, written_name
from ...tools.extraction.phrases import plain_form
from .concurrency import each

Candidates = dict[ColumnSpec, list[Claim]]
_MOST_CANDIDATES, _SPELLINGS_IN_A_CALL, _SHOWN_GROUPS = 30, 400, 50


async def weigh_parts(
    mentions: list[Mention], columns: Sequence[ColumnSpec], client: Client, listener: Listener
) -> list[Mention]:
    """Where the chunks of one text differ on a row, mark the values that the LLM passes over."""
    parts: dict[Hashable, list[Claim]] = {}
    for mention in mentions:
        if mention.unit is not None:
            parts.setdefault((mention.document, mention.unit), []).extend(mention.claims)
    disputes = {row: found for row, claims in parts.items() if (found := _dispute(claims, columns))}
    if not disputes:
        return mentions

    async def losers(candidates: Candidates) -> set[tuple[str, str]]:
        chosen = (await client.ask(choose_values(candidates))).value or {}
        return {
            (column.name, same_value(claim.value))
            for column, claims in candidates.items()
            for claim in claims
            if chosen.get(column.name) and claim not in chosen[column.name]
        }

    results = await each(list(disputes.values()), losers, "Comparing parts", client, listener)
    lost = dict(zip(disputes, results, strict=True))
    return [_passing_over(m, lost.get((m.document, m.unit), set())) for m in mentions]


def _dispute(claims: list[Claim], columns: Sequence[ColumnSpec]) -> Candidates:
    """The first claim of each value, in the columns to which chunks give different ones."""
    candidates = {}
    for column in columns:
        supported = [claim for claim in claims if claim.column == column.name and claim.span]
        first: dict[str, Claim] = {}
        for claim in supported:
            first.setdefault(same_value(claim.value), claim)
        chunks = {claim.chunk.start for claim in supported}
        if len(chunks) > 1 and 1 < len(first) <= _MOST_CANDIDATES:
            candidates[column] = list(first.values())
    return candidates


def _passing_over(mention: Mention, lost: set[tuple[str, str]]) -> Mention:
    claims = (
        replace(c, mark="passed_over") if c.span and (c.column, same_value(c.value)) in lost else c
        for c in mention.claims
    )
    return replace(mention, claims=tuple(claims)) if lost else mention


async def group_spellings(
    column: str,
    values: Iterable[str],
    corrections: Sequence[Correction],
    client: Client,
    listener: Listener,
) -> dict[str, str]:
    """The merged value of each spelling that the LLM, or a correction, puts in a group."""
    spellings = sorted(set(values), key=lambda value: (plain_form(value), value))
    starts = range(0, len(spellings) if len(spellings) > 1 else 0, _SPELLINGS_IN_A_CALL)

    async def propose(start: int) -> Reply[dict[str, str]]:
        return await client.ask(
            propose_groups(column, spellings[start : start + _SPELLINGS_IN_A_CALL])
        )

    proposed: dict[str, str] = {}
    for reply in await each(starts, propose, "Merging spellings", client, listener):
        if reply.value is None:
            raise StoppedError(
                f"The LLM proposed no usable groups for {column!r} ({reply.detail.rstrip('.')}). "
                f"Run it again, or leave out {option_name('merge')}."
            )
        proposed |= reply.value
    final = regrouped(column, proposed, spellings, corrections, listener)
    groups = groups_of(final)
    listener(Notice(f"Merged {counted(len(groups), 'group')} of spellings in {column!r}."))
    for value, written in list(groups.items())[:_SHOWN_GROUPS]:
        members = listed(map(quoted, written), len(written), 20)
        listener(Notice(f"{quoted(value)} stands for {members}."))
    return final


def check_mergeable(name: str, *, is_text: bool, is_withheld: bool) -> str:
    if is_withheld or not is_text:
        fault = "is kept from the LLM" if is_withheld else "does not hold text"
        raise InputError(
            f"{option_name('merge')} has the LLM group a column's spellings, and {name!r} {fault}.",
            column=name,
        )
    return name


async def amended(
    queried: QueriedTable,
    merge: Sequence[str],
    corrections: Sequence[Correction],
    client: Client,
    listener: Listener,
) -> QueriedTable:
    """A table that was given as one, with its spellings merged and its cells corrected."""
    queried = queried.load_whole() if merge and queried.load_whole else queried
    table, groups = queried.table, {}
    names = list(
        dict.fromkeys(find_column(name, list(table.fields), "The table") for name in merge)
    )
    for name in names:
        is_text = table.fields[name].type in ("text", "list")
        check_mergeable(name, is_text=is_text, is_withheld=name in table.private)
        if written_name(name) in table.fields:
            raise InputError(f"{name!r} is merged already, beside {written_name(name)!r}.")
    for name in names:
        values = table.values(table.fields[name], items=table.fields[name].type == "list")["value"]
        groups[name] = await group_spellings(name, values, corrections, client, listener)
    queried = merged(queried, groups) if groups else queried
    return corrected(queried, without_spellings(corrections, names), listener)
