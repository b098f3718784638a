"""A pydantic-ai agent with tiered compaction, set up as the harness's manual shows."""

import sys

from dialogue import converse, read
from pydantic_ai import Agent, capabilities
from pydantic_ai.messages import ModelMessage
from pydantic_ai_harness.compaction import (
    ClearToolResults,
    SummarizingCompaction,
    TieredCompaction,
)

name, window = sys.argv[1], int(sys.argv[2])
tiers = [ClearToolResults(), SummarizingCompaction()]
agent = Agent(
    f"openai-chat:{name}",
    instructions="You are a helpful assistant.",
    tools=[read],
    capabilities=[
        capabilities.CompactionThreshold(tokens=window * 8 // 10),
        TieredCompaction(tiers=tiers, target_tokens=window // 2),
    ],
)
history: list[ModelMessage] = []


def answer(prompt: str) -> None:
    history[:] = agent.run_sync(prompt, message_history=history).all_messages()


converse(answer)
