"""AutoGen's buffered context, which keeps the last messages. Run it with pytest."""

from autogen_core.model_context import BufferedChatCompletionContext
from autogen_core.models import LLMMessage, SystemMessage

import overbrim


async def manage(messages: list[LLMMessage], budget: int) -> list[LLMMessage]:
    # An agent keeps its system message out of its context.
    system = [message for message in messages[:1] if isinstance(message, SystemMessage)]
    context = BufferedChatCompletionContext(20, initial_messages=messages[len(system) :])
    return [*system, *await context.get_messages()]


def test_buffered_context() -> None:
    overbrim.check(manage, format="autogen", window=128_000, cases=10)
