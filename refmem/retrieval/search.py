"""One search: score every visible memory by each signal, add the scores, and take the best.

Scores are added, and ranks are not. A rank says that something came first even when nothing
matched, so a signal with nothing to say would still vote. Here it adds next to nothing.
The unit is the cosine. The weights were chosen as docs/benchmarks.md describes.
"""

import re
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from refmem import rows
from refmem.language import words
from refmem.protocols import Reranker, Vectors
from refmem.records import Memory
from refmem.retrieval import graph, keyword
from refmem.retrieval.index import Index
from refmem.retrieval.vector import Mask, chunks

KEYWORD = 0.7  # For a memory that holds every word of the query.
SPEAKER = 0.4  # For a turn by someone whom the query names.
CONVINCING = 0.2  # Only what a match scores above this passes along the graph.
RERANKER = 0.05  # For each logit of the reranker's.
NEAREST, SEEDS, SHORTLIST = 500, 2, 30
SIGNALS = ("keyword", "vector", "graph", "speaker")


@dataclass(frozen=True)
class Hit:
    """`why` is each signal's share of the score. `relevance`, from 0 to 1, is the direct match.

    `passage` is the part of a long text that matched best.
    """

    text: str
    source: str
    why: dict[str, float]
    score: float
    relevance: float
    passage: str = field(repr=False)
    memory: Memory = field(repr=False)


def split_speakers(query: str, speakers: list[str]) -> tuple[list[str], str]:
    """Who the query names, and the rest. A name tells who said a thing, and not what it means."""
    said = f" {' '.join(words(query))} "
    named = [name for name in speakers if f" {' '.join(words(name))} " in said]
    pattern = rf"\b({'|'.join(map(re.escape, named))})('s)?\b"
    rest = re.sub(pattern, "", query, flags=re.IGNORECASE) if named else query
    return named, rest if words(rest) else query


class Search:
    def __init__(
        self, index: Index, visible: Mask, query: str, vector: Vectors, signals: tuple[str, ...]
    ) -> None:
        self.index, self.visible, self.query = index, visible, query
        named, subject = split_speakers(query, index.speakers(visible))
        terms, holders = keyword.terms(subject), partial(index.holders, visible=visible)
        cosine, typical = self._cosines(vector)
        covered = keyword.coverage([holders(term) for term in terms], visible)
        self.relevance = np.maximum(cosine, covered**2).clip(0, 1)

        # One shared word in a long query is weak evidence, so low coverage counts for little.
        direct = {"keyword": KEYWORD * covered**1.5, "vector": cosine - typical}
        self.parts = {name: scores for name, scores in direct.items() if name in signals}
        if "graph" in signals:
            own = (
                np.maximum(sum(self.parts.values(), np.zeros(len(visible))) - CONVINCING, 0)
                * visible
            )
            seeds = _best(own, own > 0, SEEDS)
            texts = dict(zip(seeds, (memory.text for memory in self._memories(seeds)), strict=True))
            linked = graph.from_entities(texts, own, keyword.terms(query), holders)
            column = index.column
            self.parts["graph"] = linked + graph.from_neighbours(
                own, column["previous"], column["session"]
            )
        if "speaker" in signals:
            self.parts["speaker"] = SPEAKER * index.spoken_by(named, visible)

    @property
    def scores(self) -> graph.Scores:
        return sum(self.parts.values(), np.zeros(len(self.visible)))

    def rerank(self, reranker: Reranker, k: int, floor: float) -> None:
        """Let a slower model read the query with each of a shortlist that is longer than k."""
        shortlist = _best(self.scores, self._eligible(floor), max(SHORTLIST, 2 * k))
        if len(shortlist):
            pairs = zip(shortlist, self._memories(shortlist), strict=True)
            texts = [self._in_context(position, memory) for position, memory in pairs]
            grades = np.asarray(reranker(self.query, texts), dtype=float)
            self.parts["reranker"] = np.zeros(len(self.visible))
            self.parts["reranker"][shortlist] = RERANKER * (grades - grades.min())

    def hits(self, k: int, floor: float) -> list[Hit]:
        scores = self.scores
        best = _best(scores, self._eligible(floor), k)
        return [
            Hit(
                m.text,
                m.source,
                self.why(n),
                float(scores[n]),
                float(self.relevance[n]),
                self._passage(n, m),
                m,
            )
            for n, m in zip(best, self._memories(best), strict=True)
        ]

    def why(self, position: int) -> dict[str, float]:
        given = {name: max(float(scores[position]), 0) for name, scores in self.parts.items()}
        total = sum(given.values()) or 1
        return {name: score / total for name, score in given.items()}

    def why_not(self, position: int, k: int, floor: float) -> str:
        if (relevance := self.relevance[position]) < floor:
            return f"Its relevance is {relevance:.2f}, below the floor of {floor}."
        order = _best(self.scores, self._eligible(floor), len(self.visible)).tolist()
        if (rank := order.index(position) + 1) <= k:
            return f"It is returned, at rank {rank}."
        gaps = {
            name: scores[order[k - 1]] - scores[position] for name, scores in self.parts.items()
        }
        weakest = max(gaps, key=gaps.__getitem__)
        return (
            f"It ranks {rank} of {len(order)}, and k is {k}. It trails the last hit by "
            f"{sum(gaps.values()):.2f}, most of all on the {weakest} signal."
        )

    def _cosines(self, vector: Vectors) -> tuple[graph.Scores, float]:
        """Each memory's best chunk, and the cosine that is merely typical for this query."""
        owner = self.index.owner
        found, cosines = self.index.vectors.search(vector, NEAREST, allowed=self.visible[owner])
        best, self._chunk = (
            np.full(len(self.visible), float(cosines[-1])),
            np.full(len(self.visible), -1),
        )
        # Written from the worst to the best, so that each memory is left with its best.
        best[owner[found[::-1]]], self._chunk[owner[found[::-1]]] = cosines[::-1], found[::-1]
        return best, float(np.median(cosines))

    def _eligible(self, floor: float) -> Mask:
        return self.visible & (self.relevance >= floor)

    def _memories(self, positions: graph.Positions) -> list[Memory]:
        return rows.by_ids(self.index.db, self.index.column["id"][positions])

    def _passage(self, position: int, memory: Memory) -> str:
        if len(pieces := chunks(memory.text)) == 1:
            return memory.text
        wanted = set(keyword.terms(self.query))
        nearest = self._chunk[position] - np.searchsorted(self.index.owner, position)
        return pieces[
            max(
                range(len(pieces)),
                key=lambda n: len(wanted & set(words(pieces[n]))) + 1.5 * (n == nearest),
            )
        ]

    def _in_context(self, position: int, memory: Memory) -> str:
        """A turn may only make sense after the one before it."""
        text, previous = self._passage(position, memory), self.index.column["previous"][[position]]
        if not memory.archived:
            return text
        earlier = self._memories(previous[(previous >= 0) & self.visible[previous]])
        return (
            "".join(f"{m.author}: {m.text[-200:]} " for m in earlier) + f"{memory.author}: {text}"
        )


def _best(scores: graph.Scores, among: Mask, k: int) -> graph.Positions:
    """The positions of the k highest scores, in order. Of two that tie, the newer wins."""
    positions = np.flatnonzero(among)
    if len(positions) > k:
        positions = positions[scores[positions] >= np.partition(scores[positions], -k)[-k]]
    return positions[np.lexsort((-positions, -scores[positions]))][:k]
