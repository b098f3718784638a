"""An agent of Google's ADK that compacts its events when the prompt nears the window."""

import asyncio
import sys

from dialogue import converse, read
from google.adk.agents.llm_agent import LlmAgent
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.runners import InMemoryRunner

agent = LlmAgent(
    name="assistant",
    model="gemini-2.5-flash",
    instruction="You are a helpful assistant.",
    tools=[read],
)
compaction = EventsCompactionConfig(
    token_threshold=int(sys.argv[1]) * 8 // 10, event_retention_size=4
)
runner = InMemoryRunner(
    app=App(name="chat", root_agent=agent, events_compaction_config=compaction)
)
with asyncio.Runner() as loop:
    converse(lambda prompt: loop.run(runner.run_debug(prompt, quiet=True)))
