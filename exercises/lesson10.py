"""Lesson 10: a rule that diagnoses noise, and the turn at which a constraint is lost."""

from collections.abc import Iterator
from random import Random
from typing import Any

from refmem import Message, assemble, count_tokens
from refmem.lab.checker import Case, Exercise
from refmem.lab.scenario import exchange, small_talk


def is_noisy(steps: list[list[float]]) -> bool:
    """Whether most steps recalled six or more memories with a relevance under 0.2."""
    noisy = [step for step in steps if sum(relevance < 0.2 for relevance in step) >= 6]
    return len(noisy) > len(steps) / 2


def _traces(random: Random) -> Iterator[Case]:
    weak, strong, mixed = [0.1] * 6, [0.5] * 6, [0.9, *[0.1] * 6]
    traces: list[list[list[float]]] = [[weak], [strong], [[]], [[0.1]], [mixed], [weak, strong]]
    yield from ((trace,) for trace in [*traces, [weak, weak, strong], [[0.2] * 6]])
    yield from ((random.choices([weak, strong, mixed, [0.1]], k=5),) for _ in range(8))


def _judge_noise(result: Any, steps: list[list[float]]) -> str | None:
    if result not in (True, False):
        raise TypeError
    if result == is_noisy(steps):
        return None
    if not result and any(0.9 in step for step in steps):
        return "One good memory does not excuse a pile of poor ones. Count the weak ones."
    if not result:
        return "Most of these steps are full of weak memories. That is noise."
    if not any(is_noisy([step]) for step in steps):
        return "A few weak memories, or many strong ones, are not noise. That is a false alarm."
    return "One bad step is bad luck. Raise the alarm only when more than half of them are bad."


def lost_at(messages: list[Message], text: str, budget: int) -> int | None:
    """The first turn whose window lacks `text` after it has been said, or None."""
    for turn in range(1, len(messages) + 1):
        said = any(text in message["content"] for message in messages[:turn])
        if said and not any(text in m.text for m in assemble(messages[:turn], budget).messages):
            return turn
    return None


def _chats(random: Random) -> Iterator[Case]:
    for before in (0, 1, 2):
        talk = [
            *small_talk(before),
            *exchange("Use staging.", "OK."),
            *small_talk(3, skip=random.randrange(60)),
        ]
        yield from ((talk, "Use staging.", budget) for budget in (40, 60, count_tokens(talk)))


def _judge_loss(result: Any, messages: list[Message], text: str, budget: int) -> str | None:
    right = lost_at(messages, text, budget)
    if result == right:
        return None
    if result + 0 <= next(n for n, message in enumerate(messages) if text in message.text):
        return "It had not been said yet, so it cannot have been lost."
    if right is None:
        return "It is never lost at this budget. Return None."
    if result == right - 1:
        return "One too few. Turns count from 1, and turn n's window is made from messages[:n]."
    return "Replay the turns in order, and stop at the first window that lacks the text."


EXERCISES = [
    Exercise(
        is_noisy,
        _traces,
        _judge_noise,
        hints=[
            "First make a list of the steps that are noisy.",
            "`sum(relevance < 0.2 for relevance in step)` counts a step's weak memories.",
        ],
        mistakes=[
            lambda steps: any(is_noisy([step]) for step in steps),
            lambda steps: is_noisy([step * 6 for step in steps]),
            lambda steps: is_noisy([[max(step)] * len(step) for step in steps if step]),
        ],
    ),
    Exercise(
        lost_at,
        _chats,
        _judge_loss,
        hints=[
            "The window at turn n is `refmem.assemble(messages[:n], budget).messages`.",
            "It is lost when `messages[:n]` has the text, and the window does not.",
        ],
        mistakes=[
            lambda messages, text, budget: (n := lost_at(messages, text, budget)) and n - 1,
            lambda messages, text, budget: (
                lost_at(messages, text, budget) if text in messages[0].text else 1
            ),
        ],
    ),
]
