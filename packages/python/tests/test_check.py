import asyncio
import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
from managers import LONG_CHAT, ROOMY, Messages, failure, naive, size, split

import overbrim
from overbrim import Turn
from overbrim._history import History


def test_an_orphaned_result_is_found_shrunk_and_kept(tmp_path: Path) -> None:
    report = failure(naive, cases=10)
    examples = report.split("\n\n# ")
    orphan = next(text for text in examples if "has no call before it" in text)
    assert "well-formed" in report.splitlines()[0]
    assert "The provider counted" in orphan
    assert 1 <= orphan.count("[[step]]") <= 3
    assert 'overbrim.check(naive, scenarios=["FILE.toml"])' in report

    saved = tmp_path / "orphan.toml"
    saved.write_text(f"# {orphan}", encoding="utf-8")
    assert "has no call before it" in failure(naive, scenarios=[saved])


@pytest.mark.parametrize("format", ["openai", "anthropic", "langchain", "ai-sdk"])
def test_copies_in_any_format_are_not_blamed(format: Any) -> None:
    def rebuild(messages: Messages, budget: int) -> Messages:
        # With a key of its own, no message is equal to the history's.
        if format == "langchain":
            return [message.model_copy(update={"name": "mine"}) for message in messages]
        return [{**message, "mine": True} for message in messages]

    result = overbrim.check(rebuild, format=format, scenarios=ROOMY)
    assert result == overbrim.Result(cases=1, turns=6, inconclusive=1)


@pytest.mark.parametrize("format", ["pydantic-ai", "autogen", "agent-framework", "adk"])
@pytest.mark.parametrize("parts", ["false", "true"])
def test_a_frameworks_classes_lose_nothing(format: Any, parts: str) -> None:
    scenario = ROOMY.replace("host.system", f"host.parts = {parts}\nhost.system")
    if format == "autogen":
        scenario = re.sub(r"(?m)^(images|reasoning).*", "", scenario)
    if format in ("autogen", "adk"):
        scenario = scenario.replace("images = [{}], ", "")
    # Were they known as the history's own, they would not be converted back.
    with mock.patch.object(History, "encode", lambda it, sent, _: list(map(it._dump, sent))):
        result = overbrim.check(lambda m, b: m, format=format, scenarios=scenario, strict=True)
    assert result.turns == 6


def test_one_object_may_stand_for_equal_messages(tmp_path: Path) -> None:
    def reuse(messages: list[Any], budget: int) -> list[Any]:
        return [messages[messages.index(message)] for message in messages]

    scenario = tmp_path / "same.toml"
    scenario.write_text('provider.window = 2048\nstep = [{ tools = [{ id = "a" }], repeat = 2 }]')
    assert not overbrim.check(reuse, scenarios=[scenario], strict=True).warnings


def test_anthropic_has_its_system_text_apart() -> None:
    seen = set()

    def note(messages: Messages, budget: int, turn: Turn) -> Messages:
        seen.add((turn.system, messages[0]["role"]))
        return messages

    overbrim.check(note, format="anthropic", scenarios=ROOMY)
    assert seen == {("Be brief.", "user")}


def test_a_change_in_place_is_sent_and_leaves_the_history_whole() -> None:
    def vandal(messages: Messages, budget: int) -> Messages:
        assert messages[0]["content"] == "Be brief."
        messages[0]["content"] = "Ramble."
        return messages

    waive = {"no-needless-loss": "beside the point", "floor": "the same"}
    report = failure(vandal, scenarios=ROOMY, waive=waive)
    assert report.startswith("1 invariant broke: protected-intact")


def test_an_edited_history_arrives_as_it_now_is() -> None:
    steps = "[[step]]\nuser = 'one'\n[[step]]\nuser = 'two'\n"
    edit = "[[step]]\nedit = { turn = 1, user = 'ONE' }\nuser = 'three'\n"
    rewind = "[[step]]\nrewind = 2\nuser = 'four'\n"
    prompts = []

    def note(messages: Messages, budget: int) -> Messages:
        prompts.append(" ".join(m["content"] for m in messages if m["role"] == "user"))
        return messages

    overbrim.check(note, carry=True, scenarios=f"provider.window = 4096\n{steps}{edit}{rewind}")
    assert prompts == ["one", "one two", "ONE two three", "ONE four"] * 2


def test_a_summariser_keeps_state_and_passes() -> None:
    counts = []

    def summariser(messages: Messages, budget: int, turn: Turn) -> Messages:
        if size(messages) < budget:
            return messages
        system, old, recent = split(messages, budget)
        summary = turn.summarise([*old, {"role": "user", "content": "Summarise."}])
        turn.state["summaries"] = turn.state.get("summaries", 0) + 1
        counts.append(turn.state["summaries"])
        return [*system, {"role": "user", "content": summary}, *recent]

    overbrim.check(summariser, carry=True, scenarios=LONG_CHAT)
    assert counts.count(1) == 2, "each host starts with an empty state"
    assert 1 < max(counts) < 24, "a summary is carried over"


def test_a_request_for_a_summary_can_overflow() -> None:
    errors = []

    def greedy(messages: Messages, budget: int, turn: Turn) -> Messages:
        try:
            turn.summarise("word " * 10_000)
        except overbrim.ProviderError as error:
            errors.append(error)
            raise
        return messages

    assert "bounded-recovery" in failure(greedy, scenarios=LONG_CHAT)
    assert (errors[0].status, errors[0].overflowed) == (400, True)


def test_endless_summaries_are_a_loop() -> None:
    def endless(messages: Messages, budget: int, turn: Turn) -> Messages:
        while True:
            turn.summarise("Again.")

    assert "more than 200 summaries" in failure(endless, scenarios=ROOMY)


def test_an_exception_keeps_its_traceback_and_is_shrunk() -> None:
    def fragile(messages: Messages, budget: int) -> Messages:
        return [message for message in messages if len(message["content"])]

    waived = ["bounded-recovery"]
    with pytest.raises(AssertionError, match="TypeError.*\n.*test_check.py") as raised:
        overbrim.check(fragile, cases=5, waive=waived)
    assert isinstance(raised.value.__cause__, TypeError)
    assert str(raised.value).count("[[step]]") == 1
    with pytest.raises(TypeError, match="NoneType"):
        overbrim.check(fragile, scenarios=ROOMY, waive=["progress-or-stop", *waived])


def test_what_is_no_request_is_named() -> None:
    def quitter(messages: Messages, budget: int) -> Messages:
        raise overbrim.CannotFit("too tired")

    assert "too tired" in failure(quitter, scenarios=ROOMY)
    assert "returned None, not a list" in failure(lambda m, b: None, scenarios=ROOMY)
    assert "item 0 of what you returned is 'Hi'" in failure(lambda m, b: ["Hi"], scenarios=ROOMY)
    assert "item 1 of what you returned is 0" in failure(lambda m, b: [m[0], 0], scenarios=ROOMY)
    assert "item 0 of what you returned is not" in failure(lambda m, b: [{}], scenarios=ROOMY)
    assert "called sys.exit(0)" in failure(lambda m, b: sys.exit(0), scenarios=ROOMY)
    half = [{"role": "user", "content": "\ud83d"}]
    assert "lone surrogate" in failure(lambda m, b: m + half, scenarios=ROOMY)


def test_async_functions_run_here_too() -> None:
    places = set()

    async def patient(messages: Messages, budget: int, keep: int = 3) -> Messages:
        await asyncio.sleep(0)
        places.add((os.getpid(), threading.get_ident(), keep))
        return messages

    async def from_a_loop() -> overbrim.Result:
        return overbrim.check(patient, scenarios=ROOMY)

    result = overbrim.check(patient, scenarios=ROOMY)
    assert asyncio.run(overbrim.acheck(patient, scenarios=ROOMY)) == result
    assert places == {(os.getpid(), threading.get_ident(), 3)}
    assert asyncio.run(from_a_loop()) == result


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"waive": ["wellformed"]}, "well-formed"),
        ({"format": "gemini"}, "write openai"),
        ({"case": 3}, "no option 'case'"),
        ({"window": 1000, "system": "word " * 900}, "leave no room"),
        ({"max_output": 100}, "give `window` too"),
        ({"tokenizer": __file__}, "is not a Hugging Face tokenizer"),
        ({"tools": [{"title": "search"}]}, "a tool needs a name"),
        ({"scenarios": ["chat.json"]}, "give a window"),
        ({"cases": 0}, "nothing would be tested"),
        ({"scenarios": ["absent.toml"]}, "absent.toml: cannot be read"),
        ({"scenarios": "provider.window = 4096\nstep = 1"}, "scenario 1:2"),
    ],
)
def test_bad_usage_is_no_assertion(options: dict[str, Any], words: str) -> None:
    with pytest.raises((TypeError, ValueError), match=words):
        overbrim.check(naive, **options)


def test_the_package_carries_the_command() -> None:
    listed = subprocess.check_output([sys.executable, "-m", "overbrim", "run", "--list"])
    assert b"outage/" in listed
