"""Talks to `overbrim serve --window 2000` through the official SDKs."""

import json
import sys
import unittest

import anthropic
import openai
from anthropic.types import MessageParam, ToolParam
from openai.types.chat import ChatCompletionFunctionToolParam as ChatTool
from openai.types.chat import ChatCompletionUserMessageParam as ChatMessage
from openai.types.responses import FunctionToolParam

URL = sys.argv.pop(1)
REPLY = "I read 7 tokens."
TOO_LONG = " word" * 3000
SCHEMA: dict[str, object] = {
    "type": "object",
    "properties": {"unit": {"enum": ["c", "f"]}, "days": {"type": "integer"}},
    "required": ["unit", "days"],
}
ARGUMENTS = {"unit": "c", "days": 1}

# Strict validation makes an SDK reject a reply that departs from its own types.
gpt = openai.OpenAI(base_url=URL, api_key="dummy", _strict_response_validation=True)
claude = anthropic.Anthropic(
    base_url=URL, api_key="dummy", _strict_response_validation=True
)


def chat(text: str) -> list[ChatMessage]:
    return [{"role": "user", "content": text}]


def messages(text: str) -> list[MessageParam]:
    return [{"role": "user", "content": text}]


class ChatCompletions(unittest.TestCase):
    def test_plain(self) -> None:
        reply = gpt.chat.completions.create(model="m", messages=chat("Hello"))
        self.assertEqual(reply.choices[0].message.content, REPLY)
        self.assertEqual(reply.usage and reply.usage.prompt_tokens, 7)

    def test_streamed(self) -> None:
        with gpt.chat.completions.stream(
            model="m", messages=chat("Hello"), stream_options={"include_usage": True}
        ) as stream:
            reply = stream.get_final_completion()
        self.assertEqual(reply.choices[0].message.content, REPLY)
        self.assertEqual(reply.usage and reply.usage.prompt_tokens, 7)

    def test_tool_call(self) -> None:
        tool: ChatTool = {
            "type": "function",
            "function": {"name": "weather", "parameters": SCHEMA},
        }
        reply = gpt.chat.completions.create(
            model="m", messages=chat("How is the weather?"), tools=[tool]
        )
        [call] = reply.choices[0].message.tool_calls or []
        assert call.type == "function"
        self.assertEqual(json.loads(call.function.arguments), ARGUMENTS)

    def test_overflow(self) -> None:
        with self.assertRaises(openai.BadRequestError) as raised:
            gpt.chat.completions.create(model="m", messages=chat(TOO_LONG))
        self.assertEqual(raised.exception.code, "context_length_exceeded")

    def test_models(self) -> None:
        self.assertEqual([model.id for model in gpt.models.list()], ["overbrim"])


class Responses(unittest.TestCase):
    def test_plain(self) -> None:
        reply = gpt.responses.create(model="m", input="Hello")
        self.assertEqual(reply.output_text, REPLY)
        self.assertEqual(reply.usage and reply.usage.input_tokens, 7)

    def test_streamed(self) -> None:
        with gpt.responses.stream(model="m", input="Hello") as stream:
            self.assertEqual(stream.get_final_response().output_text, REPLY)

    def test_tool_call(self) -> None:
        tool: FunctionToolParam = {
            "type": "function",
            "name": "weather",
            "parameters": SCHEMA,
            "strict": False,
        }
        [call] = gpt.responses.create(
            model="m", input="Hello", tools=[tool], tool_choice="required"
        ).output
        assert call.type == "function_call"
        self.assertEqual(json.loads(call.arguments), ARGUMENTS)

    def test_overflow(self) -> None:
        with self.assertRaises(openai.BadRequestError) as raised:
            gpt.responses.create(model="m", input=TOO_LONG, stream=True)
        self.assertEqual(raised.exception.code, "context_length_exceeded")


class Messages(unittest.TestCase):
    def test_plain(self) -> None:
        reply = claude.messages.create(
            model="m", max_tokens=100, messages=messages("Hello")
        )
        [block] = reply.content
        assert block.type == "text"
        self.assertEqual((block.text, reply.usage.input_tokens), (REPLY, 7))

    def test_streamed(self) -> None:
        with claude.messages.stream(
            model="m", max_tokens=100, messages=messages("Hello")
        ) as stream:
            self.assertEqual(stream.get_final_text(), REPLY)

    def test_tool_call_and_result(self) -> None:
        tools: list[ToolParam] = [{"name": "weather", "input_schema": SCHEMA}]
        history = messages("How is the weather?")
        with claude.messages.stream(
            model="m", max_tokens=100, messages=history, tools=tools
        ) as stream:
            [call] = stream.get_final_message().content
        assert call.type == "tool_use"
        self.assertEqual(call.input, ARGUMENTS)
        history += [
            {"role": "assistant", "content": [call]},
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": call.id, "content": "Rain"}
                ],
            },
        ]
        reply = claude.messages.create(
            model="m", max_tokens=100, messages=history, tools=tools
        )
        self.assertEqual(reply.stop_reason, "end_turn")

    def test_overflow(self) -> None:
        with self.assertRaisesRegex(anthropic.BadRequestError, "3006 tokens > 2000"):
            claude.messages.create(
                model="m", max_tokens=100, messages=messages(TOO_LONG)
            )

    def test_token_count(self) -> None:
        count = claude.messages.count_tokens(model="m", messages=messages(TOO_LONG))
        self.assertEqual(count.input_tokens, 3006)

    def test_models(self) -> None:
        [model] = claude.models.list()
        self.assertEqual(model.max_input_tokens, 2000)


if __name__ == "__main__":
    unittest.main()
