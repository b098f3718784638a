"""The user's own model, prompt and logs."""

import json
import re
from pathlib import Path

import pytest
from managers import LONG_CHAT, ROOMY, Messages, failure, naive, size, split

import overbrim
from overbrim import Turn

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("find", "open")]


def test_search_fills_the_window_with_the_system_text_and_the_tools() -> None:
    names: set[str] = set()
    systems, budgets = set(), set()

    def note(messages: Messages, budget: int, turn: Turn) -> Messages:
        systems.add(messages[0]["content"])
        names.update(call["function"]["name"] for call in messages[-2].get("tool_calls", []))
        budgets.add(budget)
        return naive(messages, budget)

    result = overbrim.check(
        note, window=50_000, system="Hi", tools=TOOLS, cases=5, only=["no-stale-content"]
    )
    assert (systems, names, result.inconclusive) == ({"Hi"}, {"find", "open"}, 0)
    assert 45_000 < max(budgets) < 50_000


def test_shrinking_keeps_the_window() -> None:
    assert set(re.findall(r"window = (\d+)", failure(naive, window=20_000, cases=3))) == {"20000"}


def test_a_text_to_keep_is_said_first_and_missed_when_it_goes() -> None:
    options = {"window": 4096, "keeps": ["Never push to main."], "only": ["protected-intact"]}
    assert '"Never push to main." must be kept' in failure(naive, cases=3, **options)
    overbrim.check(naive, cases=3, system="Never push to main.", **options)  # type: ignore[arg-type]


def test_a_recording_is_played_and_the_page_is_written() -> None:
    chat = [
        {"role": role, "content": f"Note {n}. " * 99}
        for n in range(20)
        for role in ("user", "assistant")
    ]
    Path("chat.json").write_text(json.dumps(chat))
    report = failure(lambda m, b: m, scenarios="chat.json", window=4096, html="page.html")
    assert "bounded-recovery" in report
    assert "Note 7." in Path("page.html").read_text()


def test_a_check_that_never_nears_the_window_says_so() -> None:
    with pytest.warns(overbrim.ContextWarning, match="no conversation came near the window"):
        assert overbrim.check(naive, scenarios=ROOMY).inconclusive == 1


@pytest.mark.parametrize(
    ("checkpoint", "last"), [(False, "one two three four"), (True, "one four")]
)
def test_state_goes_back_to_a_checkpoint(checkpoint: bool, last: str) -> None:
    seen = []

    def note(messages: Messages, budget: int, turn: Turn) -> Messages:
        turn.state.setdefault("prompts", []).append(messages[-1]["content"])
        seen.append((" ".join(turn.state["prompts"]), turn.history_changed))
        return messages

    steps = "{ user = 'one' }, { user = 'two' }, { user = 'three' }, { rewind = 2, user = 'four' }"
    overbrim.check(
        note, checkpoint=checkpoint, scenarios=f"provider.window = 4096\nstep = [{steps}]"
    )
    assert seen[2:4] == [("one two three", False), (last, True)]


def test_a_summary_keeps_to_max_tokens() -> None:
    lengths = []

    def note(messages: Messages, budget: int, turn: Turn) -> Messages:
        lengths.append([len(turn.summarise("word " * 9000, most)) for most in (40, None)])
        return messages

    overbrim.check(note, scenarios=ROOMY, only=["well-formed"])
    assert lengths[0][0] < 400 < lengths[0][1]


def test_compare_says_what_the_new_manager_breaks() -> None:
    def by_turns(messages: Messages, budget: int) -> Messages:
        system, _, recent = split(messages, budget)
        return messages if size(messages) < budget else system + recent

    def forgetful(messages: Messages, budget: int) -> Messages:
        return by_turns(messages, budget)[1:]

    worse = overbrim.compare(by_turns, forgetful, scenarios=LONG_CHAT, html="diff.html")
    assert worse.broken == 2 and "protected-intact" in str(worse) and "forgetful" in worse.markdown
    assert Path("diff.html").exists()
    same = overbrim.compare(by_turns, by_turns, scenarios=LONG_CHAT, cases=2)
    assert (same.broken, same.json["unchanged"]) == (0, 4)
    with pytest.raises(TypeError, match="compare has no option 'time'"):
        overbrim.compare(by_turns, by_turns, time=1)
