"""What a search needs about every memory, held in arrays and kept in step with the rows.

The rows are the truth. Everything here, and the `vectors` and `keywords` tables, can be made
again from them.
"""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmem.messages import ROLES
from refmem.protocols import Vectors
from refmem.records import Memory
from refmem.retrieval.keyword import ids_with_all, indexed_text
from refmem.retrieval.vector import FaissIndex, Mask
from refmem.storage.database import Database

NEVER = "9999"
LABELS = ("scope", "key", "session", "author", "origin")
FIELDS = {"id": "i8", "start": "M8[us]", "end": "M8[us]", "archived": "?"}
FIELDS |= {"previous": "i8", **dict.fromkeys(LABELS, "i4")}
CHANGED = f"""SELECT id, substr(valid_from, 1, 26), archived, {", ".join(LABELS)},
    substr(min(ifnull(valid_until, '{NEVER}'), ifnull(expires, '{NEVER}')), 1, 26) AS end, chunks
    FROM memories JOIN vectors USING (id) WHERE revision > ? ORDER BY +id"""


def write_entries(db: Database, memory: Memory, vectors: Vectors) -> None:
    db.run(
        "INSERT OR REPLACE INTO vectors VALUES (?, ?)", memory.id, vectors.astype("<f4").tobytes()
    )
    db.run("INSERT INTO keywords (rowid, words) VALUES (?, ?)", memory.id, indexed_text(memory))


class Index:
    """A memory has a position in `column`, and one or more chunks in `vectors`."""

    def __init__(self, db: Database) -> None:
        self.db, self.epoch, self.revision = db, db.get("epoch"), 0
        self.width = db.get("width") or 1
        self.vectors = FaissIndex(self.width)
        self.column = {name: np.empty(0, dtype=kind) for name, kind in FIELDS.items()}
        self.owner = np.empty(0, dtype=np.intp)  # The position of each chunk's memory.
        self.codes: dict[str, dict[Any, int]] = {label: {None: 0} for label in LABELS}
        self._last_turn: dict[int, int] = {}

    def refresh(self) -> None:
        """Read what has changed since the last search, in this process or any other."""
        if self.revision == (latest := self.db.get("revision")):
            return
        known = self.column["id"][-1] if len(self.owner) else 0
        changed = self.db.run(CHANGED if known else CHANGED.replace("+id", "id"), self.revision)
        while batch := changed.fetchmany(4096):
            for row in (row for row in batch if row["id"] <= known):
                self.column["end"][self.position(row["id"])] = row["end"]
            self._append([row for row in batch if row["id"] > known])
        self.revision = latest

    def position(self, ids: Any) -> Any:
        return np.searchsorted(self.column["id"], ids)

    def holders(self, term: str, visible: Mask) -> NDArray[np.intp]:
        positions = self.position(ids_with_all(self.db, [term]))
        return positions[visible[positions]]

    def matching(self, label: str, value: str) -> Mask:
        return self.column[label] == self.codes[label].get(value, -1)

    def speakers(self, visible: Mask) -> list[str]:
        """The names of the people whose turns the reader can see."""
        heard = np.bincount(self.column["author"][visible & self.column["archived"]])
        codes = self.codes["author"].items()
        return [n for n, code in codes if code < len(heard) and heard[code] and n not in ROLES]

    def spoken_by(self, names: list[str], visible: Mask) -> NDArray[np.float64]:
        """1 for the named people's turns and notes that name them. Less for a turn that does."""
        share = np.zeros(len(visible))
        for name in names:
            mentions = self.holders(name, visible)
            share[mentions] += np.where(self.column["archived"][mentions], 0.25, 1)
            share[self.matching("author", name)] = 1
        return share.clip(0, 1)

    def visible(self, scopes: list[str], time: datetime) -> Mask:
        """In one of the scopes, true at that time, and not hidden by a nearer scope's key."""
        at, key = np.datetime64(time.replace(tzinfo=None)), self.column["key"]
        holds = (self.column["start"] <= at) & (at < self.column["end"])
        seen, taken = np.zeros_like(holds), np.zeros(len(self.codes["key"]), dtype=bool)
        for scope in scopes:
            here = holds & self.matching("scope", scope) & ~taken[key]
            taken[key[here]], taken[0] = True, False  # Code 0 is "no key".
            seen |= here
        return seen

    def _append(self, batch: list[Any]) -> None:
        if not batch:
            return
        start = len(self.column["id"])
        records = [self._record(row, position) for position, row in enumerate(batch, start)]
        for (name, kind), values in zip(FIELDS.items(), zip(*records, strict=True), strict=True):
            self.column[name] = np.append(self.column[name], np.array(values, dtype=kind))
        counts = [len(row["chunks"]) // (4 * self.width) for row in batch]
        self.owner = np.append(self.owner, np.repeat(np.arange(start, start + len(batch)), counts))
        vectors = np.frombuffer(b"".join(row["chunks"] for row in batch), dtype="<f4")
        self.vectors.add(vectors.reshape(-1, self.width))

    def _record(self, row: Any, position: int) -> tuple[Any, ...]:
        # A note is a session of its own, with no neighbours.
        session = (row["scope"], row["session"]) if row["archived"] else row["id"]
        labels = {label: row[label] for label in LABELS} | {"session": session}
        codes = {k: self.codes[k].setdefault(v, len(self.codes[k])) for k, v in labels.items()}
        previous = self._last_turn.get(codes["session"], -1)
        self._last_turn[codes["session"]] = position
        return row[0], row[1], row["end"], row[2], previous, *codes.values()
