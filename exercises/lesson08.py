"""Lesson 08: the nearest vectors, and fusing two signals."""

from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

from refmem.lab.checker import Case, Exercise

Scores = dict[str, float]


def top_k(vectors: Any, query: Any, k: int) -> Any:
    """The row numbers of the k vectors with the highest cosine to the query, the best first."""
    cosines = vectors @ query / (np.linalg.norm(vectors, axis=1) * np.linalg.norm(query))
    return np.argsort(-cosines)[:k]


def _spaces(random: Random) -> Iterator[Case]:
    yield np.array([[0.0, 1.0], [1.0, 0.0]]), np.array([1.0, 0.0]), 1
    yield np.array([[9.0, 9.0], [1.0, 0.0]]), np.array([1.0, 0.0]), 1
    for rows, k in ((3, 2), (2, 5), (6, 3), (9, 4)):
        points = np.random.default_rng(random.randrange(99)).normal(size=(rows + 1, 3)).round(2)
        yield points[1:], points[0], k


def _judge_nearest(result: Any, vectors: Any, query: Any, k: int) -> str | None:
    found, order = [int(row) for row in result], top_k(vectors, query, len(vectors)).tolist()
    if found == order[:k]:
        return None
    if sorted(found) == sorted(order[:k]):
        return "Those are the right rows. Put the best first."
    if found == np.argsort(-vectors @ query)[:k].tolist():
        return (
            "A long vector wins on the dot product alone. Divide by the lengths to get the cosine."
        )
    if found == order[::-1][:k]:
        return "Those are the furthest. argsort puts the smallest first."
    return f"Return the row numbers of the best {k}, or of all the rows if there are fewer."


def fuse(keyword: Scores, vector: Scores) -> list[str]:
    """Every id that either signal scored, by the sum of its scores, the best first."""
    return sorted(keyword | vector, key=lambda id: -keyword.get(id, 0) - vector.get(id, 0))


def _signals(random: Random) -> Iterator[Case]:
    yield {}, {"a": 0.2, "b": 0.5}
    yield {"a": 0.6}, {"b": 0.2}
    yield {"a": 0.02}, {"b": 0.6, "a": 0.1}
    yield {"a": 0.3, "b": 0.4}, {"a": 0.3, "b": 0.1}
    for _ in range(8):
        yield tuple({id: random.random() for id in random.sample("abcde", 3)} for _ in range(2))


def _by_rank(keyword: Scores, vector: Scores) -> list[str]:
    votes = [{id: 1 / (60 + n) for n, id in enumerate(fuse(s, {}))} for s in (keyword, vector)]
    return fuse(*votes)


def _judge_fusion(result: Any, keyword: Scores, vector: Scores) -> str | None:
    right = fuse(keyword, vector)
    if result == right:
        return None
    if sorted(result) != sorted(right):
        return "List every id once, even if only one signal found it. A missing score counts as 0."
    if result == _by_rank(keyword, vector) and len(keyword) == 1:
        return "A feeble match outvoted a strong one. Add the scores, and not the ranks."
    return "Order by the sum of the two scores, with the highest first."


EXERCISES = [
    Exercise(
        top_k,
        _spaces,
        _judge_nearest,
        hints=[
            "`vectors @ query` gives every dot product at once.",
            "`np.linalg.norm(vectors, axis=1)` gives each row's length.",
            "`np.argsort(-cosines)` lists the row numbers from the highest to the lowest.",
        ],
        mistakes=[
            lambda vectors, query, k: np.argsort(-vectors @ query)[:k],
            lambda vectors, query, k: top_k(vectors, -query, k),
        ],
    ),
    Exercise(
        fuse,
        _signals,
        _judge_fusion,
        hints=[
            "`keyword | vector` is a dict that has every id.",
            "`keyword.get(id, 0)` is 0 for an id that keywords did not find.",
        ],
        mistakes=[
            lambda keyword, vector: [id for id in fuse(keyword, vector) if id in keyword],
            _by_rank,
        ],
    ),
]
