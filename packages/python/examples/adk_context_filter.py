"""The context filter of Google's ADK, which keeps the last turns. Run it with pytest."""

from unittest.mock import Mock

from google.adk.models.llm_request import LlmRequest
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.genai.types import Content

import overbrim


async def manage(contents: list[Content], budget: int) -> list[Content]:
    request, plugin = LlmRequest(contents=contents), ContextFilterPlugin(num_invocations_to_keep=5)
    await plugin.before_model_callback(callback_context=Mock(), llm_request=request)
    return request.contents


def test_context_filter() -> None:
    overbrim.check(manage, format="adk", window=128_000, cases=10)
