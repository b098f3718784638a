"""A smolagents agent that keeps its memory from one task to the next."""

import sys

import dialogue
from smolagents import OpenAIModel, ToolCallingAgent, tool


def read(path: str) -> str:
    """Read a file in the working folder.

    Args:
        path: The file's name.
    """
    return dialogue.read(path)


model = OpenAIModel(model_id=sys.argv[1])
agent = ToolCallingAgent(tools=[tool(read)], model=model, verbosity_level=-1)
dialogue.converse(lambda prompt: agent.run(prompt, reset=False))
