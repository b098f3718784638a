"""Tests an LLM agent's context manager against simulated conversations. See `check`."""

from ._check import acheck, check
from ._options import Options
from ._session import ContextWarning, Result
from ._turn import CannotFit, ProviderError, Turn

__all__ = [
    "CannotFit",
    "ContextWarning",
    "Options",
    "ProviderError",
    "Result",
    "Turn",
    "acheck",
    "check",
]
