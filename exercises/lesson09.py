"""Lesson 09: recall at k, and a paired comparison."""

from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

from refmem.lab.checker import Case, Exercise


def recall_at_k(found: list[str], evidence: list[str], k: int) -> float:
    """The share of the evidence that is among the first k found."""
    return len(set(found[:k]) & set(evidence)) / len(evidence)


def _searches(random: Random) -> Iterator[Case]:
    yield from [
        (["a", "b"], ["a"], 2),
        (["a"], ["a", "b"], 1),
        (["b", "a"], ["a"], 1),
        ([], ["a"], 3),
        (["a", "a"], ["a", "b"], 2),
    ]
    for _ in range(12):
        yield random.sample("abcdefgh", 6), random.sample("abcdefgh", 3), random.randrange(1, 7)


def _judge_recall(result: Any, found: list[str], evidence: list[str], k: int) -> str | None:
    hits = len(set(found[:k]) & set(evidence))
    if abs(result - recall_at_k(found, evidence, k)) < 1e-9:
        return None
    if result == recall_at_k(found, evidence, len(found)):
        return "Only the first k count. Otherwise returning everything would always win."
    if len(set(found)) < len(found):
        return "A turn that is found twice is still one piece of evidence."
    if result == hits / k and k > 1:
        return "That is precision: how much of what came back was needed. Divide by the evidence."
    return "Half of the evidence scores a half. Counting any hit as a success inflates the figure."


def interval(one: list[float], other: list[float]) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean of one - other, question by question."""
    differences, random = np.subtract(one, other), np.random.default_rng(0)
    means = [random.choice(differences, len(differences)).mean() for _ in range(2000)]
    return float(np.percentile(means, 2.5)), float(np.percentile(means, 97.5))


def _results(random: Random) -> Iterator[Case]:
    yield [0.2, 0.9, 0.5, 0.7] * 3, [0.1, 0.8, 0.4, 0.6] * 3
    for count in (20, 80, 240):
        yield tuple([random.choice([0, 0.5, 1]) for _ in range(count)] for _ in range(2))


def _judge_interval(result: Any, one: list[float], other: list[float]) -> str | None:
    (low, high), (right_low, right_high) = result, interval(one, other)
    width = right_high - right_low
    slack = width / 5 + 1e-6  # Each run's redraws differ a little.
    if abs(low - right_low) <= slack and abs(high - right_high) <= slack:
        if len(one) > 200 and high - low < 0.89 * width:
            return "That is too narrow. A 95% interval leaves out 2.5% at each end."
        return None
    if width < 1e-6 and high - low > 1e-6:
        return "One wins every question by the same margin, so there is no doubt. Subtract first."
    if abs(low + right_high) <= slack and abs(high + right_low) <= slack:
        return "The sign is reversed. Take `other` from `one`."
    if high - low < width / 10:
        return "Each redraw must allow repeats. A mere shuffle has the same mean every time."
    return "Take the 2.5th and 97.5th percentiles of the redrawn means, each of a full-sized draw."


EXERCISES = [
    Exercise(
        recall_at_k,
        _searches,
        _judge_recall,
        hints=[
            "`found[:k]` is what the model would see.",
            "`&` gives what two sets have in common.",
        ],
        mistakes=[
            lambda found, evidence, k: recall_at_k(found, evidence, 99),
            lambda found, evidence, k: float(recall_at_k(found, evidence, k) > 0),
            lambda found, evidence, k: recall_at_k(found, evidence, k) * len(evidence) / k,
        ],
    ),
    Exercise(
        interval,
        _results,
        _judge_interval,
        hints=[
            "`np.subtract(one, other)` gives a difference for each question.",
            "`np.random.choice(differences, len(differences))` is one redraw. Take its mean.",
            "`np.percentile(means, [2.5, 97.5])` gives both ends.",
        ],
        mistakes=[
            lambda one, other: interval(one, other[::-1]),
            lambda one, other: interval(other, one),
            lambda one, other: (np.mean(one) - np.mean(other),) * 2,
        ],
    ),
]
