"""Which facts survive, and where the others went."""

import re
from typing import Any

import pytest
from managers import Messages, size, split

import overbrim
from overbrim import Turn


def rolling(keeps_its_summary: bool) -> Any:
    def manage(messages: Messages, budget: int, turn: Turn) -> Messages:
        if size(messages) < budget:
            return messages
        system, old, recent = split(messages, budget)
        shown = [it for it in old if keeps_its_summary or "summary" not in it]
        summary = turn.summarise([*shown, {"role": "user", "content": "Summarise."}])
        return [*system, {"role": "user", "content": summary, "summary": True}, *recent]

    return manage


def recall(manager: Any, **options: Any) -> overbrim.Recall:
    return overbrim.recall(
        manager, window=8000, rounds=3, system="Be brief.", carry=True, **options
    )


def causes(result: overbrim.Recall) -> set[str]:
    return {loss["cause"] for loss in result.lost}


def test_a_summariser_that_drops_its_previous_summary_is_told_from_a_sound_one() -> None:
    sound = recall(rolling(True), min=1)
    assert [row["visible"] for row in sound.rows] == [1] * 5 + [2] * 5 + [3] * 5
    assert causes(recall(rolling(False))) == {"summary-not-shown"}
    with pytest.raises(AssertionError, match="was not given the previous summary"):
        recall(rolling(False), min=0.9)


def test_a_function_writes_the_summaries() -> None:
    async def only_rules(messages: Messages, max_tokens: int) -> str:
        rules = re.findall(r"One rule [^.]*\.", " ".join(str(it["content"]) for it in messages))
        return f"In at most {max_tokens} tokens, these are the rules that hold. {' '.join(rules)}"

    result = recall(rolling(True), summarise=only_rules)
    assert causes(result) == {"left-out"}
    assert "rule" not in {loss["kind"] for loss in result.lost}


def test_a_model_that_fails_gives_no_score() -> None:
    with pytest.warns(overbrim.ContextWarning, match="ZeroDivisionError"):
        result = recall(rolling(True), summarise=lambda messages: 1 / 0, min=1)
    assert result.inconclusive and not result.lost
