"""Keeping a graph's state on this machine."""

from contextlib import AbstractContextManager

from langsmith import tracing_context


def no_tracing() -> AbstractContextManager[None]:
    """Turn off LangSmith, to which LangGraph posts its state when LANGSMITH_TRACING is set."""
    return tracing_context(enabled=False)
