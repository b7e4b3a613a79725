"""Lesson 06: load a file at the start, and check a path."""

from collections.abc import Iterator
from random import Random
from typing import Any

from refmem.lab.checker import Case, Exercise


def load_index(text: str, max_lines: int, max_bytes: int) -> tuple[str, int]:
    """The first whole lines that are within both limits, and the number of lines left out."""
    lines = text.splitlines()
    kept = lines[:max_lines]
    while len("\n".join(kept).encode()) > max_bytes:
        kept.pop()
    return "\n".join(kept), len(lines) - len(kept)


def _files(random: Random) -> Iterator[Case]:
    yield from [("", 2, 99), ("one\ntwo", 2, 99), ("one\ntwo\nsix", 2, 99), ("one\ntwo", 9, 5)]
    yield from [("one\ntwo", 9, 7), ("café\ncafé", 9, 9), ("one", 0, 99)]
    yield "one\nseventeen\ntwo", 9, 7
    for _ in range(10):
        lines = random.choices(["Use yarn.", "Tests first.", "Ask Zoë."], k=random.randrange(2, 9))
        yield "\n".join(lines), random.randrange(1, 9), random.randrange(10, 80)


def _judge_loading(result: Any, text: str, max_lines: int, max_bytes: int) -> str | None:
    (loaded, cut), right = result, load_index(text, max_lines, max_bytes)
    lines = loaded.splitlines()
    if lines != text.splitlines()[: len(lines)]:
        return "Keep whole lines, from the top. Half a rule can mean the opposite of the whole."
    if len(lines) > max_lines:
        return "That is more lines than the limit allows."
    if len(loaded.rstrip("\n").encode()) > max_bytes:
        return "That is over the limit in bytes. Measure with .encode(): é is two bytes."
    if lines != right[0].splitlines():
        return "Another line would have fitted within both limits."
    return (
        None if cut == right[1] else "Say how many lines were cut. A silent cut loses rules unseen."
    )


def is_inside(path: str) -> bool:
    """Whether a path is /memories or lies under it, with no way back out."""
    parts = path.split("/")
    disguised = "\\" in path or "%" in path
    return parts[:2] == ["", "memories"] and ".." not in parts and not disguised


def _paths(random: Random) -> Iterator[Case]:
    safe = ["/memories", "/memories/a.md", "/memories/a/b.md", "/memories/v1..2.md"]
    unsafe = ["/etc", "memories/a", "/memoriesX", "/memories/../x", "/a/memories/b"]
    yield from ((path,) for path in [*safe, *unsafe, "/memories/..\\x", "/memories/%2e%2e/x"])


def _judge_path(result: Any, path: str) -> str | None:
    if result not in (True, False):
        raise TypeError
    if result == is_inside(path):
        return None
    if not result:
        return "This path is safe. Compare whole parts: two dots inside a name lead nowhere."
    if "\\" in path or "%" in path:
        return "A backslash or a percent code can become ../ further on. Refuse both."
    if ".." in path:
        return "It starts in /memories, and then .. climbs out."
    return "That is another folder. The first part of the path must be exactly 'memories'."


EXERCISES = [
    Exercise(
        load_index,
        _files,
        _judge_loading,
        hints=[
            "Start with `text.splitlines()[:max_lines]`.",
            'While `len("\\n".join(kept).encode())` is too large, drop the last line.',
        ],
        mistakes=[
            lambda text, lines, size: (load_index(text, lines, 9999)[0][:size], 0),
            lambda text, lines, size: load_index(text, lines, 9999),
            lambda text, lines, size: load_index(text, 999, size),
        ],
    ),
    Exercise(
        is_inside,
        _paths,
        _judge_path,
        hints=[
            '"/memories/a.md".split("/") is ["", "memories", "a.md"].',
            'Look at the first two parts, and then for a part that is exactly "..".',
        ],
        mistakes=[
            lambda path: path.startswith("/memories"),
            lambda path: path.split("/")[:2] == ["", "memories"],
            lambda path: is_inside(path) and ".." not in path,
        ],
    ),
]
