"""The examples test other people's code, and fail for the faults that they find in it."""

import runpy
from pathlib import Path
from typing import Any

import pytest
from managers import LONG_CHAT

import overbrim

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_langchain_summarises_a_long_chat() -> None:
    manager = runpy.run_path(str(EXAMPLES / "langchain_summarisation.py"))["summarise"]
    overbrim.check(manager, format="langchain", carry=True, scenarios=LONG_CHAT)


def test_llamaindex_loses_the_system_text_of_a_long_chat() -> None:
    manager = runpy.run_path(str(EXAMPLES / "llamaindex_memory.py"))["remember"]
    with pytest.raises(AssertionError, match="protected-intact") as raised:
        overbrim.check(manager, format="llamaindex", carry=True, scenarios=LONG_CHAT)
    assert raised.value.__cause__ is None


@pytest.mark.parametrize(
    ("example", "format"),
    [
        ("pydantic_ai_summarisation", "pydantic-ai"),
        ("autogen_context", "autogen"),
        ("agent_framework_compaction", "agent-framework"),
        ("adk_context_filter", "adk"),
    ],
)
def test_a_framework_gets_through_a_long_chat_and_not_through_search(
    example: str, format: Any
) -> None:
    names = runpy.run_path(str(EXAMPLES / f"{example}.py"))
    carry = format == "pydantic-ai"
    result = overbrim.check(names["manage"], format=format, carry=carry, scenarios=LONG_CHAT)
    assert (result.turns, result.inconclusive) == (48, 0)
    with pytest.raises(AssertionError, match="broke") as raised:
        next(test for name, test in names.items() if name.startswith("test_"))()
    assert raised.value.__cause__ is None
