"""The timeline of a fact: where a new note goes among its versions, and what that ends.

Nothing is overwritten. Each version holds until the next begins, whichever was written first.
"""

import uuid
from dataclasses import replace
from datetime import datetime

from refmem import rows
from refmem.language import content_words
from refmem.records import Decision, Memory
from refmem.retrieval.keyword import ids_with_all
from refmem.revision import fingerprint, repeats, replaces
from refmem.storage.database import Database

RECENT = 200  # A note with no key is compared with this many, so that a write's cost is bounded.


def place(db: Database, note: Memory) -> list[Decision]:
    """Store a note as a version of its fact. Any second decision is one that resumes."""
    if not note.thread:
        related = _related(db, note)
        thread, key = (related[0].thread, related[0].key) if related else (uuid.uuid4().hex, None)
        note = replace(note, thread=thread, key=key)
        for other in related[1:]:  # The old fact may have been noted twice, in other words.
            if other.holds_at(note.valid_from) and other.thread != thread:
                end(db, other, note.valid_from)
    same_fact, at = (
        "scope = ? AND thread = ? AND valid_from",
        (note.scope, note.thread, note.valid_from),
    )
    before = rows.select(db, f"{same_fact} <= ? ORDER BY valid_from DESC, id DESC LIMIT 1", *at)
    after = rows.select(db, f"{same_fact} > ? ORDER BY valid_from, id LIMIT 1", *at)
    note = replace(note, valid_until=after[0].valid_from if after else None)
    for old in before:
        if _same(old, note):
            old = rows.update(
                db, old, confirmed=max(old.confirmed or old.valid_from, note.valid_from)
            )
            return [Decision("duplicate", f"memory {old.id} already says this", old)]
        end(db, old, note.valid_from)
        if old.confirmed and old.confirmed > note.valid_from:  # It was said again, later still.
            again = replace(old, id=0, valid_from=old.confirmed, confirmed=None)
            rows.update(db, old, confirmed=None)
            resumed = Decision("stored", "it was said again", rows.insert(db, again))
            return [_outdated(db, replace(note, valid_until=again.valid_from)), resumed]
    if after:
        return [_outdated(db, note)]
    if before:
        reason = f"it replaces memory {before[0].id}, which stays in the history"
        return [Decision("supersedes", reason, rows.insert(db, note))]
    return [Decision("stored", note.reason, rows.insert(db, note))]


def end(db: Database, note: Memory, time: datetime) -> None:
    """A note stops holding, and so do the archived turns that said it before then."""
    rows.update(db, note, valid_until=time)
    wording = content_words(note.text)
    echoes = rows.by_ids(db, ids_with_all(db, wording)) if len(wording) > 1 else []
    for turn in evidence(db, note) + echoes:
        alike = turn.archived and turn.scope == note.scope
        if alike and turn.valid_from < time and turn.holds_at(time):
            rows.update(db, turn, valid_until=time)


def evidence(db: Database, note: Memory) -> list[Memory]:
    """The archived turn that a note cites, and the assistant's reply if it repeats the note."""
    cited = rows.select(db, "scope = ? AND source = ? AND archived = 1", note.scope, note.source)
    cited = [turn for turn in cited if note.session in (None, turn.session)]
    if len(cited) > 1:  # Several sessions use that id.
        cited = [turn for turn in cited if repeats(turn.text, note.text, 1 / 3)]
    following = rows.by_ids(db, [turn.id + 1 for turn in cited])
    replies = [
        t for t in following if t.archived and (t.origin, t.scope) == ("assistant", note.scope)
    ]
    return cited + [reply for reply in replies if repeats(reply.text, note.text, 1 / 3)]


def versions(db: Database, note: Memory) -> list[Memory]:
    same_fact = "scope = ? AND thread = ? ORDER BY valid_from, id"
    return rows.select(db, same_fact, note.scope, note.thread) or [note]


def _outdated(db: Database, note: Memory) -> Decision:
    assert note.valid_until
    end(db, stored := rows.insert(db, note), note.valid_until)
    reason = f"a later version holds from {note.valid_until:%Y-%m-%d}, so this is kept as history"
    return Decision("outdated", reason, stored)


def _same(old: Memory, new: Memory) -> bool:
    return fingerprint(old.text) == fingerprint(new.text) and old.expires == new.expires


def _related(db: Database, note: Memory) -> list[Memory]:
    """For a note with no key: the last that said the same, and those that it contradicts."""
    notes = "scope = ? AND archived = 0 ORDER BY id DESC LIMIT"
    twin = rows.select(db, f"fingerprint = ? AND {notes} 1", fingerprint(note.text), note.scope)
    recent = rows.select(db, f"{notes} {RECENT}", note.scope)
    return twin + [old for old in recent if not old.valid_until and _conflict(old, note)]


def _conflict(old: Memory, new: Memory) -> bool:
    if old.origin == "user" != new.origin:  # Only a guess, so it never overrules a person.
        return False
    earlier, later = sorted([old, new], key=lambda memory: memory.valid_from)
    return replaces(later.text, earlier.text)
