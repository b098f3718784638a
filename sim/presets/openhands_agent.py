"""An agent of the OpenHands SDK with its default condenser, and a tool that reads a file."""

import os
import sys
from typing import Any

from dialogue import converse, read
from openhands.sdk import (
    LLM,
    Action,
    Agent,
    Conversation,
    Observation,
    Tool,
    ToolDefinition,
)
from openhands.sdk.context.condenser.llm_summarizing_condenser import default_condenser
from openhands.sdk.tool import ToolExecutor, register_tool


class ReadAction(Action):  # type: ignore[misc]
    path: str


class ReadObservation(Observation):  # type: ignore[misc]
    pass


class Reader(ToolExecutor):  # type: ignore[misc]
    def __call__(self, action: ReadAction, conversation: object = None) -> Any:
        return ReadObservation.from_text(read(action.path))


class ReadTool(ToolDefinition):  # type: ignore[misc]
    @classmethod
    def create(cls, **_: object) -> list["ReadTool"]:
        types = {"action_type": ReadAction, "observation_type": ReadObservation}
        return [cls(description=read.__doc__, executor=Reader(), **types)]


register_tool(ReadTool.name, ReadTool)
llm = LLM(
    model=f"openai/{sys.argv[1]}",
    max_input_tokens=int(sys.argv[2]),
    base_url=os.environ["OPENAI_BASE_URL"],
    api_key=os.environ["OPENAI_API_KEY"],
)
condenser = default_condenser(llm.model_copy(update={"usage_id": "condenser"}))
agent = Agent(llm=llm, tools=[Tool(name=ReadTool.name)], condenser=condenser)
conversation = Conversation(agent=agent, workspace=".", visualizer=None)


def answer(prompt: str) -> None:
    conversation.send_message(prompt)
    conversation.run()


converse(answer)
