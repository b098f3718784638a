"""A history processor for pydantic-ai, from summarization-pydantic-ai. Run it with pytest."""

from pydantic_ai.messages import ModelMessage
from pydantic_ai_summarization import SummarizationProcessor

import overbrim
from overbrim.pydantic_ai import model


async def manage(
    messages: list[ModelMessage], budget: int, turn: overbrim.Turn
) -> list[ModelMessage]:
    trigger, keep = budget * 3 // 4 + 1, budget // 3 + 1
    return await SummarizationProcessor(model(turn), ("tokens", trigger), ("tokens", keep))(
        messages
    )


def test_summarisation_processor() -> None:
    overbrim.check(manage, format="pydantic-ai", carry=True, cases=10)
