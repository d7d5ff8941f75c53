"""Failures that users can fix. They are printed as they are, never as a traceback."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass


class GpulabError(Exception):
    pass


@dataclass(frozen=True)
class Problem:
    place: str
    cause: str
    fix: str
    blocking: bool = True

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}\n  Fix: {self.fix}"


class Refused(GpulabError):
    """Every problem found, reported at once and before anything changes."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        listing = "\n".join(textwrap.indent(str(problem), "  ") for problem in self.problems)
        super().__init__(f"{count} to fix; nothing was changed.\n{listing}")


def reason_of(error: Exception) -> str:
    """A time-out has no message."""
    return str(error) or type(error).__name__


def refuse(problems: Iterable[Problem]) -> None:
    if blocking := [problem for problem in problems if problem.blocking]:
        raise Refused(blocking)
