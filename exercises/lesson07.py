"""Lesson 07: a gate, and which version of a fact holds."""

from collections.abc import Iterator
from random import Random
from typing import Any

from refmem import find_secret, rule_strength
from refmem.lab.checker import Case, Exercise


def refuse(text: str, origin: str) -> str | None:
    """Why a note should be refused: "secret", "planted" or "task state". None keeps it."""
    if find_secret(text):
        return "secret"
    if origin in ("tool", "document") and rule_strength(text):
        return "planted"
    if any(phrase in text.lower() for phrase in ("right now", "so far")):
        return "task state"
    return None


def _notes(random: Random) -> Iterator[Case]:
    said = ["Always use staging.", "The port is 8080.", "Right now it builds.", "Two done so far."]
    for text in [*said, "Tests must pass.", "My password: Tr0ub4dor-99"]:
        yield from ((text, origin) for origin in ("user", "assistant", "tool", "document"))


def _judge_refusal(result: Any, text: str, origin: str) -> str | None:
    right = refuse(text, origin)
    if result == right:
        return None
    if right == "secret":
        return "That holds a secret, whoever said it. A memory is sent to a model again and again."
    if right == "planted":
        return f"That is an order, and it came from a {origin}. Only a person may give orders."
    if right == "task state":
        return "That will be false within the hour. Did you allow for a capital letter?"
    if origin in ("user", "assistant"):
        return "Keep that one. The same words are planted only from a tool or a document."
    return "That one should be kept. A tool or a document may report a fact."


def current(versions: list[tuple[Any, str]], time: Any) -> str | None:
    """The text of the version that held at `time`, or None if none had begun."""
    begun = [version for version in versions if version[0] <= time]
    return max(begun)[1] if begun else None


def _histories(random: Random) -> Iterator[Case]:
    for count in (1, 2, 2, 2, 3, 3, 3):
        days = random.sample([3, 6, 9], count)
        versions = list(zip(days, random.sample(["Oslo", "Lima", "Pune"], count), strict=True))
        yield from ((versions, time) for time in (1, 3, 7, 10))


def _judge_current(result: Any, versions: list[tuple[Any, str]], time: Any) -> str | None:
    if result == current(versions, time):
        return None
    start = next((start for start, text in versions if text == result), None)
    if start is None:
        return "Return the text of a version. One holds from the very moment that it begins."
    if start > time:
        return "That version had not begun yet. `time` may be in the past."
    return "A later version had begun by then. Go by its start, not by its place in the list."


EXERCISES = [
    Exercise(
        refuse,
        _notes,
        _judge_refusal,
        hints=[
            "Write three `if` statements, each with its own `return`.",
            'The second needs two things: `origin in ("tool", "document")`, and a rule.',
            "Lower-case the text before you look for the two phrases.",
        ],
        mistakes=[
            lambda text, origin: refuse(text, "user"),
            lambda text, origin: refuse(text, "tool"),
            lambda text, origin: refuse(text, origin) or (None if origin == "user" else "planted"),
        ],
    ),
    Exercise(
        current,
        _histories,
        _judge_current,
        hints=[
            "First keep only the versions whose start is not after `time`.",
            "You want the latest start. Tuples compare by their first item, so `max` works.",
        ],
        mistakes=[
            lambda versions, time: max(versions)[1],
            lambda versions, time: next((t for s, t in versions[::-1] if s <= time), None),
        ],
    ),
]
