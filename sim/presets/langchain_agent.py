"""A LangChain agent with SummarizationMiddleware. Each line of stdin is a JSON prompt."""

import json
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import APIError


@tool
def read(path: str) -> str:
    """Read a file in the working folder."""
    return Path(Path(path).name).read_text(encoding="utf-8")


def main(name: str, window: str) -> None:
    model = ChatOpenAI(model=name, profile={"max_input_tokens": int(window)})
    # By default the middleware never triggers, and keeps 20 messages of any size.
    summarise = SummarizationMiddleware(
        model, trigger=("fraction", 0.8), keep=("fraction", 0.3)
    )
    agent = create_agent(
        model,
        [read],
        system_prompt="You are a helpful assistant.",
        middleware=[summarise],
        checkpointer=InMemorySaver(),
    )
    for line in sys.stdin:
        try:
            agent.invoke(
                {"messages": [HumanMessage(json.loads(line))]},
                {"configurable": {"thread_id": "1"}},
            )
        except APIError as error:
            print(error, file=sys.stderr)
        print("settled", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
