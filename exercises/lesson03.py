"""Lesson 03: put the rule where it is used, and find which turn drove an answer."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from refmem import Message
from refmem.lab.checker import Case, Exercise
from refmem.lab.scenario import exchange, small_talk

Score = Callable[[list[Message]], float]


def restate(messages: list[Message], rule: str) -> list[Any]:
    """The conversation with the rule said once more, by the user, just before the last message."""
    return [*messages[:-1], {"role": "user", "content": rule}, messages[-1]]


def _buried_rules(random: Random) -> Iterator[Case]:
    for exchanges in range(1, 8):
        rule = random.choice(["Use staging.", "Reply in French."])
        talk = small_talk(exchanges, skip=random.randrange(60))
        yield [*exchange(rule, "OK."), *talk, Message(role="user", content="Go on.")], rule


def _judge_restating(result: Any, messages: list[Message], rule: str) -> str | None:
    said = [(message["role"], message["content"]) for message in result]
    before = [(message.role, message.text) for message in messages]
    if said[-1] != before[-1]:
        return "The request must stay last, unchanged. A model answers whatever it read last."
    if said[-2][1] != rule:
        return "The rule is still far from the request. Put it just before the last message."
    if said[-2][0] != "user":
        return "The rule was the user's, so say it again in the user's role."
    if said[:-2] != before[:-1]:
        return "Copy the rule and leave the history alone. Editing it defeats prompt caching."
    return None


def influence(messages: list[Message], score: Score) -> list[float]:
    """For each message but the last: the score with everything, minus the score without it."""
    whole = score(messages)
    return [whole - score(messages[:n] + messages[n + 1 :]) for n in range(len(messages) - 1)]


def share_of_words(messages: list[Message]) -> float:
    """A quick score for checking the arithmetic. The lesson passes the real model's."""
    return sum(len(message["content"].split()) for message in messages) / 100


def _scored(random: Random) -> Iterator[Case]:
    for length in range(2, 9):
        yield small_talk(4, skip=random.randrange(60))[:length], share_of_words
    yield small_talk(1) * 3, share_of_words


def _judge_influence(result: Any, messages: list[Message], score: Score) -> str | None:
    def matches(values: list[float]) -> bool:
        return all(abs(a - b) < 1e-9 for a, b in zip(result, values, strict=True))

    right = influence(messages, score)
    if len(result) != len(right):
        return (
            "Give one number for each message but the last. Without the request, nothing is asked."
        )
    if matches(right):
        return None
    if matches([-value for value in right]):
        return "The sign is reversed. A message that helps should get a positive number."
    if matches([score(messages) - value for value in right]):
        return "Those are the scores without each message. Influence is how far the score fell."
    return "Leave out exactly one message each time, by its index, and put it back afterwards."


EXERCISES = [
    Exercise(
        restate,
        _buried_rules,
        _judge_restating,
        hints=[
            "messages[:-1] is the history, and messages[-1] is the request.",
            'Between the two goes {"role": "user", "content": rule}.',
        ],
        mistakes=[
            lambda messages, rule: [*messages, {"role": "user", "content": rule}],
            lambda messages, rule: [{"role": "user", "content": rule}, *messages],
            lambda messages, rule: restate(messages[1:], rule),
        ],
    ),
    Exercise(
        influence,
        _scored,
        _judge_influence,
        hints=[
            "Score the whole conversation once, before the loop. Each call runs the model.",
            "messages[:n] + messages[n + 1:] is everything but message n.",
        ],
        mistakes=[
            lambda messages, score: [-value for value in influence(messages, score)],
            lambda messages, score: [score(messages) - v for v in influence(messages, score)],
            lambda messages, score: [*influence(messages, score), 0.0],
        ],
    ),
]
