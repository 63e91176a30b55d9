import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]

SETTINGS = "_tracegrade_settings"  # the attribute by which the plugin knows a gated test


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `gate` was given."""

    cases: StrPath
    config: StrPath | None
    baseline: StrPath | None
    flags: tuple[str, ...]

    def arguments(self, folders: list[Path]) -> list[str]:
        """Return the binary's arguments. A relative path is looked for in each of the folders in turn."""

        def find(path: StrPath, otherwise: Path) -> Path:
            return next((folder for folder in folders if (folder / path).exists()), otherwise)

        home = find(self.cases, folders[0])
        arguments = [str(home / self.cases), *self.flags]
        config = self.config or os.environ.get("TRACEGRADE_CONFIG")
        if not config and any((folder / "tracegrade.yaml").exists() for folder in folders):
            config = "tracegrade.yaml"
        for flag, path in (("config", config), ("baseline", self.baseline)):
            if path:
                arguments.append(f"--{flag}={find(path, home) / path}")
        return arguments


def gate(
    cases: StrPath,
    *,
    config: StrPath | None = None,
    baseline: StrPath | None = None,
    timeout: float | None = None,
    max_calls: int | None = None,
    repeat: int | None = None,
    min_pass_rate: float | None = None,
    allow_not_run: bool = False,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function that answers a `case` into one pytest test for each case in a file.

    The function may be async, and may take fixtures. The options are the flags of `tracegrade gate`,
    with timeout in seconds. Paths are looked for beside the test, and then where pytest runs.
    """
    given = {
        "timeout": None if timeout is None else f"{timeout}s",
        "max-calls": max_calls,
        "repeat": repeat,
        "min-pass-rate": min_pass_rate,
        "allow-not-run": allow_not_run or None,
    }
    settings = Settings(cases, config, baseline, tuple(f"--{k}={v}" for k, v in given.items() if v is not None))

    def decorate(agent: Callable[..., Any]) -> Callable[..., Any]:
        # A plain function, so that no plugin for async tests takes it over.
        @functools.wraps(agent)
        def test(*args: object, **kwargs: object) -> object:
            if isinstance(kwargs.get("case"), str):  # only the plugin turns an id into a Case
                raise RuntimeError("the tracegrade plugin did not run this test")
            return agent(*args, **kwargs)

        setattr(test, SETTINGS, settings)
        return test

    return decorate
