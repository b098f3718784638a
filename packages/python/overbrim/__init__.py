"""Tests an LLM agent's context manager against simulated conversations. See `check`."""

from ._check import ContextWarning, Result, acheck, check
from ._compare import Comparison, compare
from ._options import Options
from ._recall import Recall, recall
from ._turn import CannotFit, ProviderError, Turn

__all__ = [
    "CannotFit",
    "Comparison",
    "ContextWarning",
    "Options",
    "ProviderError",
    "Recall",
    "Result",
    "Turn",
    "acheck",
    "check",
    "compare",
    "recall",
]
