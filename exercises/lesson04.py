"""Lesson 04: offload a payload, and write a brief."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from refmem.lab.checker import Case, Exercise


def offload(text: str, limit: int, save: Callable[[str], str]) -> str:
    """The text if it is short enough. If not, its start and the reference that `save` returns."""
    if len(text) <= limit:
        return text
    ending = f"… [see {save(text)}]"
    return text[: limit - len(ending)] + ending


def save(text: str) -> str:
    """Stands in for a store. The reference shows how much was saved."""
    return f"ref-{len(text)}"


def _payloads(random: Random) -> Iterator[Case]:
    for limit in (60, 100):
        for length in (0, 20, limit, limit + 1, 500):
            words = " ".join(random.choices(["red", "green", "blue", "grey"], k=200))
            yield words[:length], limit, save


def _judge_offload(result: Any, text: str, limit: int, save: Callable[[str], str]) -> str | None:
    if len(text) <= limit:
        return None if result == text else "A text within the limit should stay as it is."
    if "ref-" not in result:
        return "With no reference, the rest is lost for good. Include what `save` returns."
    if save(text) not in result:
        return "Save the whole text. Whoever follows the reference expects all of it."
    if len(result) > limit:
        return f"That is {len(result)} characters. The reference counts towards the limit too."
    if text[:5] not in result:
        return "Keep the start of the text. The model needs a clue whether it is worth fetching."
    return None


def write_brief(task: str, notes: dict[str, str]) -> str:
    """Each note's text on a line of its own, and then the task."""
    return "\n".join([*notes.values(), task])


def _jobs(random: Random) -> Iterator[Case]:
    notes = {"db": "Use staging.", "style": "Indent with spaces.", "tried": "A rename failed."}
    for count in range(4):
        yield random.choice(["Add a column.", "Fix the build."]), dict(list(notes.items())[:count])


def _judge_brief(result: Any, task: str, notes: dict[str, str]) -> str | None:
    if task not in result.strip():
        return "The brief does not say what to do. The subagent never saw the user's request."
    if missing := [key for key, text in notes.items() if text not in result]:
        if f"{missing[0]}" in result:
            return (
                "A note's name is no use: the subagent cannot read your scratchpad. Give its text."
            )
        return "A decision is missing. What the subagent is not told, it will decide afresh."
    return None


EXERCISES = [
    Exercise(
        offload,
        _payloads,
        _judge_offload,
        hints=[
            "Deal with the short case first: return the text unchanged.",
            'Build the ending first, such as f"… [see {save(text)}]".',
            "The start of the text gets `limit - len(ending)` characters.",
        ],
        mistakes=[
            lambda text, limit, save: text[:limit],
            lambda text, limit, save: text if len(text) <= limit else text[:limit] + save(text),
            lambda text, limit, save: text if len(text) <= limit else save(text),
        ],
    ),
    Exercise(
        write_brief,
        _jobs,
        _judge_brief,
        hints=[
            "`notes.values()` gives the texts of the notes.",
            'Put the texts and the task in one list, and join it with "\\n".',
        ],
        mistakes=[
            lambda task, notes: task,
            lambda task, notes: "\n".join([*notes, task]),
            lambda task, notes: "\n".join(notes.values()),
        ],
    ),
]
