"""Driving the real client against the scripted server."""

import asyncio
from dataclasses import replace

import pytest

from tabthink.agents.llm import client
from tabthink.agents.llm.cleaning import json_object
from tabthink.agents.llm.prompt import Prompt
from tabthink.store.runs.journal import Journal

SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer"}},
    "required": ["n"],
    "additionalProperties": False,
}


@pytest.fixture
def quick_retries(monkeypatch):
    """The real policy, with waits of milliseconds."""
    policy = replace(client.POLICY, first_wait=0.001, longest_wait=0.005)
    monkeypatch.setattr(client, "POLICY", policy)


def read_n(text):
    value = json_object(text).get("n")
    if not isinstance(value, int):
        raise ValueError("n must be a whole number")
    return value


def question(name="q", **fields):
    return Prompt("count", f"Question {name}", read_n, schema=SCHEMA, **fields)


def questions(count, **fields):
    return [question(number, **fields) for number in range(count)]


async def ask_all(llm, requests, events=None):
    listener = (events if events is not None else []).append
    async with client.Client(llm, Journal("run", llm.price), listener) as asking:
        return await asyncio.gather(*map(asking.ask, requests))


async def ask_one(llm, request=None):
    return (await ask_all(llm, [request or question()]))[0]
