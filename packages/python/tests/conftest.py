from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """So that no test meets a failure that an earlier run remembered."""
    monkeypatch.chdir(tmp_path)
