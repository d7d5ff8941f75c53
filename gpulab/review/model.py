"""What a review found."""

from dataclasses import dataclass, field

from gpulab.limits.footprint import Footprint


@dataclass
class StackReview:
    name: str
    before: Footprint | None = None
    after: Footprint | None = None
    changes: list[str] = field(default_factory=list)
    disruptions: list[str] = field(default_factory=list)  # what restarts or is destroyed
    problems: list[str] = field(default_factory=list)
    skipped: str | None = None  # why


@dataclass
class Review:
    title: str
    stacks: list[StackReview] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # of no one stack

    @property
    def problem_count(self) -> int:
        return len(self.problems) + sum(len(stack.problems) for stack in self.stacks)
