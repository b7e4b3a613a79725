"""Long-term memory: what outlives a job. Every memory has a source and a scope, and can be
corrected or erased.

It holds notes, which have passed the gate, and archived turns, which are only evidence of what
was said. Reading is in `recall.py`.

Left out: authentication. A scope is a filter that the application sets.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from refmem import defaults, gate, rows, timeline, transfer
from refmem.drafts import draft_note, draft_turns
from refmem.embedding import Embedding
from refmem.errors import RefmemError
from refmem.language import sentences
from refmem.messages import Messages
from refmem.protocols import Embedder, Reranker
from refmem.recall import Reader
from refmem.records import Decision, Memory, Time, checked_scope
from refmem.retrieval.index import write_entries
from refmem.revision import fingerprint
from refmem.storage.database import Database

KIND_OF = {"rule": "procedural", "procedure": "procedural", "failed attempt": "episodic"}


class LongTermMemory(Reader):
    """A store in one SQLite file. Threads and processes may share it.

    `embedder` is a function from a list of texts to their vectors. To change a store's embedder,
    open it with `reembed=True`.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        reembed: bool = False,
    ) -> None:
        embedding = Embedding(embedder)
        super().__init__(Database(path), embedding, reranker)
        try:
            if reembed:
                self.rebuild_index()
            with self._db.transaction():
                embedding.verify(self._db)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def remember(
        self,
        text: str,
        *,
        source: str,
        scope: str = "default",
        key: str | None = None,
        kind: str | None = None,
        author: str | None = None,
        origin: str | None = None,
        session: str | None = None,
        valid_from: Time = None,
        expires: Time = None,
        again: bool = False,
    ) -> Decision:
        """Offer a note to the gate. Notes with one scope and key are versions of one fact.

        `origin` is "user", "assistant", "tool" or "document". Without it, a source that starts
        with one of the last two or is a URL is untrusted. `again` lets a forgotten text back in.
        """
        labels = {"key": key, "author": author, "origin": origin, "session": session}
        return self._admit(
            draft_note(text, source, scope, kind, valid_from, expires, labels), again
        )

    def correct(self, id: int, text: str, *, source: str, valid_from: Time = None) -> Decision:
        """Give a note a new version, whether or not it has a key. The old one stays as history."""
        if (old := self.get(id)).archived:
            raise RefmemError(
                f"Memory {id} is a record of what was said. Forget it, or add a note."
            )
        note = draft_note(text, source, old.scope, old.kind, valid_from, None, {"key": old.key})
        return self._admit(replace(note, thread=old.thread), again=False)

    def archive(
        self, messages: Messages, *, scope: str = "default", session: str | None = None
    ) -> list[Memory]:
        """Keep a conversation's turns as evidence, with secrets masked. Returns the new ones."""
        drafts = draft_turns(messages, scope, session)
        with self._db.transaction():
            drafts = [turn for turn in drafts if self._is_new(turn)]
        vectors, stored = self._embedding.of_texts([turn.text for turn in drafts]), []
        with self._writing():
            for turn, its_vectors in zip(drafts, vectors, strict=True):
                if self._is_new(turn):  # Again, now that no other writer can interfere.
                    stored.append(rows.insert(self._db, turn))
                    write_entries(self._db, stored[-1], its_vectors)
            if stored:  # Some of what they say may have been corrected already.
                ended = "scope = ? AND valid_until > ? AND thread IS NOT NULL"
                earliest = min(turn.valid_from for turn in stored)
                for note in rows.select(self._db, ended, stored[0].scope, earliest):
                    timeline.end(self._db, note, note.valid_until or earliest)
        return stored

    def forget(self, id: int) -> int:
        """Erase a memory, its earlier versions and the turns that said it. Returns how many."""
        memory = self.get(id)
        with self._erasing() as doomed:
            cites = "scope = ? AND source = ? AND archived = 0 AND session IS ?"
            drawn = rows.select(self._db, cites, memory.scope, memory.source, memory.session)
            for note in drawn if memory.archived else [memory]:
                history = timeline.versions(self._db, note)
                earlier = [m for m in history if (m.valid_from, m.id) <= (note.valid_from, note.id)]
                doomed += earlier + [turn for m in earlier for turn in self._turns_that_said(m)]
            doomed.append(memory)
        return len({memory.id for memory in doomed})

    def forget_scope(self, scope: str, *, below: bool = False) -> int:
        """Erase all that is in one scope, and with `below` in those under it. Returns how many."""
        scope = checked_scope(scope)
        with self._erasing() as doomed:
            within = "scope = ? OR (? AND instr(scope, ?) = 1)"
            doomed += rows.select(self._db, within, scope, below, f"{scope}/")
        return len(doomed)

    def rebuild_index(self) -> None:
        """Make the keywords and the vectors again from the rows."""
        with self._db.transaction(write=True):
            self._embedding.sign(self._db)
            self._db.run("DELETE FROM keywords")
            done = 0
            while batch := rows.select(self._db, "id > ? ORDER BY id LIMIT 512", done):
                self._index(batch)
                done = batch[-1].id
            rows.new_epoch(self._db)

    def export_jsonl(self, path: str | Path) -> int:
        """Write every memory, with its history, as JSON Lines. Returns how many."""
        with self._db.transaction():
            return transfer.write(self._db, Path(path))

    def import_jsonl(self, path: str | Path) -> int:
        """Add an export's memories, all or none, but for those already here or forgotten."""
        with self._writing():
            self._index(added := transfer.read(self._db, Path(path)))
        return len(added)

    def _admit(self, note: Memory, again: bool) -> Decision:
        if danger := gate.danger(note.text, note.origin):  # Before any model or index sees it.
            return Decision("refused", danger)
        [vectors] = self._embedding.of_texts([note.text])
        meaning = vectors[0] if self._embedding.name == defaults.EMBEDDER_NAME else None
        wanted, reason, personal = gate.judge(note.text, note.origin, meaning)
        if not (wanted or note.thread or note.expires):  # Either says that it is meant to be kept.
            return Decision("refused", reason)
        reason = reason if wanted else "fact: it was given a key or an expiry"
        note = replace(note, reason=reason, personal=personal if note.origin == "user" else 0.0)
        note = replace(note, kind=note.kind or KIND_OF.get(note.category, "semantic"))
        with self._writing():
            if not again and rows.was_erased(self._db, note.scope, [note.text]):
                return Decision("refused", "forgotten: it was erased. Pass again=True to store it")
            decision, *resumed = timeline.place(self._db, note)
            if decision.stored and decision.memory:
                write_entries(self._db, decision.memory, vectors)
            self._index([other.memory for other in resumed if other.memory])
        return decision

    def _index(self, memories: list[Memory]) -> None:
        vectors = self._embedding.of_texts([memory.text for memory in memories])
        for memory, its_vectors in zip(memories, vectors, strict=True):
            write_entries(self._db, memory, its_vectors)

    def _is_new(self, turn: Memory) -> bool:
        same = "scope = ? AND source = ? AND archived = 1 AND fingerprint = ? AND session = ?"
        if rows.select(
            self._db, same, turn.scope, turn.source, fingerprint(turn.text), turn.session
        ):
            return False
        return not rows.was_erased(self._db, turn.scope, [turn.text, *sentences(turn.text)])

    def _turns_that_said(self, note: Memory) -> list[Memory]:
        quoting = "scope = ? AND archived = 1 AND instr(lower(text), lower(?))"
        wording = note.text.rstrip(".!")
        quotes = rows.select(self._db, quoting, note.scope, wording) if " " in wording else []
        return timeline.evidence(self._db, note) + quotes

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._db.transaction(write=True):
            self._embedding.verify(self._db)
            yield
            if self._db.get("embedder") is None and self._db.get("revision"):
                self._embedding.sign(self._db)

    @contextmanager
    def _erasing(self) -> Iterator[list[Memory]]:
        with self._db.transaction(write=True):
            doomed: list[Memory] = []
            yield doomed
            rows.erase(self._db, doomed)
        self._searchable = None
        self._db.scrub()
