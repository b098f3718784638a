"""Compaction in Microsoft's Agent Framework. Run it with pytest."""

from agent_framework import ContextWindowCompactionStrategy, Message, apply_compaction

import overbrim


async def manage(messages: list[Message], budget: int) -> list[Message]:
    # The budget already leaves room for output.
    strategy = ContextWindowCompactionStrategy(
        max_context_window_tokens=budget, max_output_tokens=0
    )
    return await apply_compaction(messages, strategy=strategy)


def test_context_window_compaction() -> None:
    overbrim.check(manage, format="agent-framework", cases=10)
