"""One search: score every visible memory by each signal, add the scores, and take the best.

Scores are added, and ranks are not. A rank says that something came first even when nothing
matched, so a signal with nothing to say would still vote. Here it adds next to nothing.
The unit is the cosine. The weights were chosen as docs/benchmarks.md describes.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from refmem import wire
from refmem.errors import RefmemError, require_count
from refmem.language import words
from refmem.protocols import Reranker, Vectors
from refmem.records import Memory
from refmem.retrieval import graph, keyword, speaker
from refmem.retrieval.index import Index
from refmem.retrieval.vector import Mask, Positions, Scores, chunks

SIGNALS = ("keyword", "vector", "graph", "speaker")
KEYWORD = 0.7  # For a memory that holds every word of the query.
SPEAKER = 0.4  # For a turn by someone whom the query names.
CONVINCING = 0.2  # Only what a match scores above this passes along the graph.
RERANKER = 0.05  # For each logit of the reranker's.
NEAREST = 500  # The chunks whose cosines are fetched. The rest count as the last of these.
SEEDS = 2  # The best matches, whose names the graph follows.
SHORTLIST = 30  # The fewest memories that the reranker reads.


class Query:
    """What is asked of a search, once it has been checked."""

    def __init__(
        self, text: str, k: int, min_relevance: float | None, signals: tuple[str, ...]
    ) -> None:
        require_count("k", k, least=1)
        if not isinstance(text, str) or not set(signals) <= set(SIGNALS) or not signals:
            raise RefmemError(f"Give the query as text, and the signals as some of {SIGNALS}.")
        if not isinstance(min_relevance, int | float | None):
            raise RefmemError(f"min_relevance is {min_relevance!r}. Give a number from 0 to 1.")
        self.text, self.k = wire.encodable(text[:4000]), k
        self.min_relevance, self.signals = min_relevance or 0, signals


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


class Search:
    """`parts` holds an array for each signal, with a score for every memory in the index."""

    def __init__(self, index: Index, visible: Mask, query: Query, vector: Vectors) -> None:
        self.index, self.visible, self.query = index, visible, query
        named, subject = speaker.split(query.text, index, visible)

        # First, how well does each memory match by itself?
        holders = [index.holders(term, visible) for term in keyword.terms(subject)]
        covered, (cosine, typical) = keyword.coverage(holders, visible), self._cosines(vector)
        self.relevance = np.maximum(cosine, covered**2).clip(0, 1)
        # One shared word in a long query is weak evidence, so low coverage counts for little.
        direct = {"keyword": KEYWORD * covered**1.5, "vector": cosine - typical}
        self.parts = {name: scores for name, scores in direct.items() if name in query.signals}

        # Then, what does it gain from its links to good matches, and from who said it?
        self.convincing = np.maximum(self.scores - CONVINCING, 0) * visible
        if "graph" in query.signals:
            self.parts["graph"] = self._along_links(self.convincing)
        if "speaker" in query.signals:
            self.parts["speaker"] = SPEAKER * speaker.spoken_by(named, index, visible)

    @property
    def scores(self) -> Scores:
        return sum(self.parts.values(), np.zeros(len(self.visible)))

    def best(self, k: int) -> Positions:
        return top(self.scores, self.visible & (self.relevance >= self.query.min_relevance), k)

    def rerank(self, reranker: Reranker) -> None:
        """Let a slower model read the query with each of a shortlist that is longer than k."""
        shortlist = self.best(max(SHORTLIST, 2 * self.query.k))
        if len(shortlist):
            texts = list(map(self._in_context, shortlist, self.index.memories(shortlist)))
            grades = np.asarray(reranker(self.query.text, texts), dtype=float)
            self.parts["reranker"] = np.zeros(len(self.visible))
            self.parts["reranker"][shortlist] = RERANKER * (grades - grades.min())

    def hits(self) -> list[Hit]:
        best = self.best(self.query.k)
        return list(map(self._hit, best, self.index.memories(best)))

    def why_not(self, position: int) -> str:
        k, least = self.query.k, self.query.min_relevance
        if (relevance := self.relevance[position]) < least:
            return f"Its relevance is {relevance:.2f}, below the floor of {least}."
        order = self.best(len(self.visible)).tolist()
        if (rank := order.index(position) + 1) <= k:
            return f"It is returned, at rank {rank}."
        gaps = {name: part[order[k - 1]] - part[position] for name, part in self.parts.items()}
        weakest = max(gaps, key=lambda name: gaps[name])
        return (
            f"It ranks {rank} of {len(order)}, and k is {k}. It trails the last hit by "
            f"{sum(gaps.values()):.2f}, most of all on the {weakest} signal."
        )

    def _cosines(self, vector: Vectors) -> tuple[Scores, float]:
        """Each memory's best cosine, and the cosine that is merely typical for this query."""
        owner = self.index.owner
        found, cosines = self.index.vectors.search(vector, NEAREST, allowed=self.visible[owner])
        best = np.full(len(self.visible), float(cosines[-1]))
        self._nearest_chunk = np.full(len(self.visible), -1)
        # Write from the worst chunk to the best, so that each memory is left with its best.
        best[owner[found[::-1]]] = cosines[::-1]
        self._nearest_chunk[owner[found[::-1]]] = found[::-1]
        return best, float(np.median(cosines))

    def _along_links(self, scores: Scores) -> Scores:
        index, best = self.index, top(scores, scores > 0, SEEDS)
        seeds = dict(zip(best, (memory.text for memory in index.memories(best)), strict=True))
        holders = partial(index.holders, visible=self.visible)
        by_name = graph.from_entities(seeds, scores, keyword.terms(self.query.text), holders)
        by_place = graph.from_neighbours(scores, index.column["previous"], index.column["session"])
        return by_name + by_place

    def _hit(self, position: int, memory: Memory) -> Hit:
        parts = {name: float(scores[position]) for name, scores in self.parts.items()}
        score, relevance = sum(parts.values()), float(self.relevance[position])
        if "graph" in parts and not memory.archived:  # Being its own session is no link.
            parts["graph"] -= graph.SESSION * float(self.convincing[position])
        total = sum(max(part, 0) for part in parts.values()) or 1
        why = {name: max(part, 0) / total for name, part in parts.items()}
        passage = self._passage(position, memory)
        return Hit(memory.text, memory.source, why, score, relevance, passage, memory)

    def _passage(self, position: int, memory: Memory) -> str:
        """The chunk with the most of the query's words. Being nearest in meaning counts as 1.5."""
        if len(pieces := chunks(memory.text)) == 1:
            return memory.text
        wanted = set(keyword.terms(self.query.text))
        nearest = self._nearest_chunk[position] - np.searchsorted(self.index.owner, position)
        worth = [len(wanted & set(words(p))) + 1.5 * (n == nearest) for n, p in enumerate(pieces)]
        return pieces[np.argmax(worth)]

    def _in_context(self, position: int, memory: Memory) -> str:
        """What the reranker reads. A turn may only make sense after the one before it."""
        text, previous = self._passage(position, memory), self.index.column["previous"][position]
        if memory.archived:
            text = f"{memory.author}: {text}"
        if previous >= 0 and self.visible[previous]:
            [before] = self.index.memories(np.array([previous]))
            text = f"{before.author}: {before.text[-200:]} {text}"
        return text


def top(scores: Scores, among: Mask, k: int) -> Positions:
    """The positions of the k highest scores, in order. Of two that tie, the newer wins."""
    positions = np.flatnonzero(among)
    if len(positions) > k:  # Cut first, which is much faster than sorting them all.
        positions = positions[scores[positions] >= np.partition(scores[positions], -k)[-k]]
    return positions[np.lexsort((-positions, -scores[positions]))][:k]
