"""Reading long-term memory: what holds for a reader at a time, and which of it suits a query.

Scope and validity filter before anything is ranked. Filtering afterwards would return nothing
whenever someone else's memories matched better.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from refmem import defaults, rows, timeline, wire
from refmem.embedding import Embedding
from refmem.errors import RefmemError, require_count
from refmem.protocols import Reranker
from refmem.records import Memory, Time, visible_scopes, when
from refmem.retrieval.index import Index
from refmem.retrieval.search import SIGNALS, Hit, Search, split_speakers
from refmem.retrieval.vector import Mask
from refmem.storage.database import Database

Scopes = str | list[str] | tuple[str, ...]


class Reader:
    """The half of `LongTermMemory` that changes nothing."""

    def __init__(self, db: Database, embedding: Embedding, reranker: Reranker | None) -> None:
        self._db, self._embedding, self._reranker = db, embedding, reranker or defaults.rerank
        self._searchable: Index | None = None

    def __len__(self) -> int:
        with self._db.transaction():
            return self._db.run("SELECT count(*) FROM memories").fetchone()[0]

    def __bool__(self) -> bool:
        return True  # An empty store is still a store.

    def get(self, id: int) -> Memory:
        require_count("id", id)
        with self._db.transaction():
            for memory in rows.by_ids(self._db, [id]):
                return memory
        raise RefmemError(f"There is no memory {id}. It may have been forgotten.")

    def history(self, id: int) -> list[Memory]:
        """Every version of a memory, the earliest first."""
        memory = self.get(id)
        with self._db.transaction():
            return timeline.versions(self._db, memory)

    def memories(
        self, *, scope: Scopes = "default", as_of: Time = None, archived: bool | None = False
    ) -> list[Memory]:
        """The notes that hold for a reader. `archived=True` gives turns, and None gives both."""
        with self._db.transaction():
            index, visible = self._visible(scope, as_of, archived, None)
            return rows.by_ids(self._db, index.column["id"][visible] if index else [])

    def recall(
        self,
        query: str,
        *,
        scope: Scopes = "default",
        k: int = 5,
        as_of: Time = None,
        rerank: bool = False,
        min_relevance: float | None = None,
        archived: bool | None = None,
        origin: str | None = None,
        signals: tuple[str, ...] = SIGNALS,
    ) -> list[Hit]:
        """The best `k` memories for a query, however poor, unless `min_relevance` is given.

        `archived` picks only turns or only notes, and `origin` only those from one role.
        """
        require_count("k", k, least=1)
        with self._search(query, signals, scope, as_of, archived, origin) as search:
            if search and rerank:
                search.rerank(self._reranker, k, _floor(min_relevance))
            return search.hits(k, _floor(min_relevance)) if search else []

    def why_not(
        self,
        id: int,
        query: str,
        *,
        scope: Scopes = "default",
        k: int = 5,
        as_of: Time = None,
        rerank: bool = False,
        min_relevance: float | None = None,
        archived: bool | None = None,
        origin: str | None = None,
        signals: tuple[str, ...] = SIGNALS,
    ) -> str:
        """Why `recall`, with the same arguments, does not return a memory."""
        require_count("k", k, least=1)
        if reason := _out_of_sight(self.get(id), visible_scopes(scope), as_of, archived, origin):
            return reason
        with self._search(query, signals, scope, as_of, archived, origin) as search:
            if not search or not search.visible[search.index.position(id)]:
                return (
                    "A nearer scope has the same key." if query.strip() else "The query is empty."
                )
            if rerank:
                search.rerank(self._reranker, k, _floor(min_relevance))
            return search.why_not(search.index.position(id), k, _floor(min_relevance))

    @contextmanager
    def _search(
        self,
        query: str,
        signals: tuple[str, ...],
        scope: Scopes,
        as_of: Time,
        archived: bool | None,
        origin: str | None,
    ) -> Iterator[Search | None]:
        if not isinstance(query, str) or not set(signals) <= set(SIGNALS) or not signals:
            raise RefmemError(f"Give the query as text, and the signals as some of {SIGNALS}.")
        query = wire.encodable(query[:4000])
        with self._db.transaction():
            index, visible = self._visible(scope, as_of, archived, origin)
            speakers = index.speakers(visible) if index else []
        if not query.strip() or not visible.any():
            yield None
            return
        # The embedder may be slow, so it runs while the store is free for others.
        vector = self._embedding.of_query(split_speakers(query, speakers)[1])
        with self._db.transaction():
            index, visible = self._visible(scope, as_of, archived, origin)
            yield (
                Search(index, visible, query, vector, signals) if index and visible.any() else None
            )

    def _visible(
        self, scope: Scopes, as_of: Time, archived: bool | None, origin: str | None
    ) -> tuple[Index | None, Mask]:
        scopes, time = visible_scopes(scope), when(as_of)
        if self._db.get("embedder") is None:  # Nothing has ever been stored.
            return None, np.zeros(0, dtype=bool)
        index, self._searchable = (
            self._searchable,
            None,
        )  # A refresh that fails leaves no half index.
        if not index or index.epoch != self._db.get("epoch"):
            self._embedding.verify(self._db)
            index = Index(self._db)
        index.refresh()
        self._searchable, visible = index, index.visible(scopes, time)
        if archived is not None:
            visible &= index.column["archived"] == archived
        return index, visible if origin is None else visible & index.matching("origin", origin)


def _floor(min_relevance: float | None) -> float:
    if not isinstance(min_relevance, int | float | None):
        raise RefmemError(f"min_relevance is {min_relevance!r}. Give a number from 0 to 1.")
    return min_relevance or 0


def _out_of_sight(
    memory: Memory, scopes: list[str], as_of: Time, archived: bool | None, origin: str | None
) -> str | None:
    time = when(as_of)
    if memory.scope not in scopes:
        return f"It is in the scope {memory.scope}, and the reader sees only {', '.join(scopes)}."
    if memory.category == "planted":
        return f"The gate set it aside as {memory.reason}."
    if time < memory.valid_from:
        return f"It holds only from {memory.valid_from:%Y-%m-%d %H:%M}."
    if memory.valid_until and memory.valid_until <= time:
        return f"It was superseded on {memory.valid_until:%Y-%m-%d}. Pass as_of to read the past."
    if memory.expires and memory.expires <= time:
        return f"It expired on {memory.expires:%Y-%m-%d}."
    if archived not in (None, memory.archived) or origin not in (None, memory.origin):
        return "The `archived` or `origin` argument filters it out."
    return None
