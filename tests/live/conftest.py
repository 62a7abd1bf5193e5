import os

import pytest

from tabthink.agents.llm.settings import LLM


@pytest.fixture(scope="session")
def llm():
    """The LLM at OPENAI_BASE_URL: the one in TABTHINK_TEST_LLM, or else the first it lists."""
    from openai import OpenAI

    url = os.environ.get("OPENAI_BASE_URL")
    if not url:
        pytest.fail("Set OPENAI_BASE_URL to an OpenAI-compatible server.", pytrace=False)
    name = os.environ.get("TABTHINK_TEST_LLM")
    if not name:
        with OpenAI(base_url=url, api_key=os.environ.get("OPENAI_API_KEY") or "none") as server:
            name = server.models.list(timeout=30).data[0].id
    return LLM(name, base_url=url, concurrency=1, max_tokens=400, timeout=600, max_calls=60)
