"""A real `tokenizer.json`, beside Hugging Face's own package."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from managers import Messages, failure, naive
from tokenizers import Tokenizer

import overbrim

CHINESE = """
provider = { window = 32768, framing = 0 }
step = [{ user = { kind = "cjk", chars = 3000 } }, {}]
"""


@pytest.fixture
def file() -> Path:
    try:
        return Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
    except OSError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")


def test_the_provider_counts_as_the_model_does(file: Path) -> None:
    counts = []

    def note(messages: Messages, budget: int, turn: overbrim.Turn) -> Messages:
        if turn.last_input_tokens:
            counts.append((messages[0]["content"], turn.last_input_tokens))
        return messages

    overbrim.check(note, scenarios=CHINESE, tokenizer=file)
    overbrim.check(note, scenarios=CHINESE)
    (text, by_file), (_, by_o200k) = counts[0], counts[-1]
    assert by_file == len(Tokenizer.from_file(str(file)).encode(text, add_special_tokens=False))
    assert by_file > 1.5 * by_o200k


def test_search_finds_and_shrinks_with_it(file: Path) -> None:
    assert "has no call before it" in failure(naive, tokenizer=file, window=4096, cases=5)
