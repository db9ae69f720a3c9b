"""Samples, and the rows of the table that they become."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable

# Does the work once, checks the answer, and returns how many milliseconds it took.
Trial = Callable[[], float]

COLUMNS = ("Name", "Work", "Median", "p99", "Baseline", "Median", "p99", "Ratio", "At most", "")


class WrongAnswer(Exception):
    """The work was not done, so its time means nothing."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise WrongAnswer(complaint)


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def in_turn(trials: Sequence[Trial], rounds: int, pause: float = 0) -> list[list[float]]:
    """Each trial's samples. They alternate, so that a slow spell of the machine falls on all."""
    samples: list[list[float]] = [[] for _ in trials]
    for _ in range(1 + rounds):
        for trial, taken in zip(trials, samples):
            if pause:
                time.sleep(pause)
            taken.append(trial())
    return [taken[1:] for taken in samples]  # the first round fills caches


def p99(samples: Sequence[float]) -> float:
    """By nearest rank, so the largest of fewer than 100."""
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Row:
    """`limit` bounds the ratio of the medians, or the median itself if there is no baseline. A
    ratio may have none, or an `allowance` of milliseconds on top."""

    work: str
    ours: Sequence[float]
    limit: float | None
    against: str = ""
    baseline: Sequence[float] = ()
    unit: str = "ms"
    allowance: float = 0

    def summary(self, samples: Sequence[float]) -> list[str]:
        median = f"{figure(statistics.median(samples))} {self.unit}"
        return [median, f"{figure(p99(samples))} {self.unit}" if len(samples) > 1 else ""]

    def cells(self) -> list[str]:
        score = statistics.median(self.ours)
        comparison, unit = ["", "", "", ""], f" {self.unit}"
        if self.baseline:
            score /= statistics.median(self.baseline)
            comparison = [self.against, *self.summary(self.baseline), f"{figure(score)}x"]
            score -= self.allowance / statistics.median(self.baseline)
            unit = f"x + {self.allowance:g} ms" if self.allowance else "x"
        verdict = []
        if self.limit is not None:
            verdict = [f"{self.limit:g}{unit}", "held" if score <= self.limit else "missed"]
        return [self.work, *self.summary(self.ours), *comparison, *verdict]
