"""Run tracegrade's regression cases as pytest tests, with replayed tools.

Importing this package needs neither pytest nor the binary, so production code can use `tool`.
"""

from ._case import Case
from ._errors import GateError
from ._gate import gate
from ._tool import tool

__all__ = ["Case", "GateError", "gate", "tool"]
