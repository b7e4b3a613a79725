"""Working memory: what an agent holds for one job, outside the window.

A session has a log of every turn, which only grows, and a scratchpad of named notes. Its view is
the smaller list of messages from which windows are assembled. The view is made from the log, so
losing it loses nothing.

Left out: anything that should outlive the job.
"""

import json
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from refmem.errors import RefmemError, require_count
from refmem.messages import Message, as_messages
from refmem.storage import journal
from refmem.storage.files import explained, write_atomically

FORMAT = 1


class Session:
    """One job's state, in a folder. Opening the folder again resumes it.

    A tool result longer than `payload_limit` characters appears in the view as a reference.
    """

    view: list[Message]

    def __init__(self, folder: str | Path, *, payload_limit: int | None = None) -> None:
        self.folder, self.payload_limit = Path(folder).expanduser().absolute(), payload_limit
        self._path, self._view_path = self.folder / "log.jsonl", self.folder / "view.json"
        self._lock = journal.claim(self.folder)
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(self, message: Mapping[str, Any]) -> list[Message]:
        """Log a message, and return what the view gained. It is on the disk when this returns."""
        known = len(self.view)
        for part in as_messages([message]):  # Anthropic packs several turns into one message.
            time = part.get("time") or datetime.now(UTC).isoformat(timespec="microseconds")
            self._write({"message": {**part, "turn": len(self.log) + 1, "time": time}})
        return self.view[known:]

    def write_note(self, key: str, text: str) -> str:
        """Save a note for later in this job. Empty text deletes it."""
        if not isinstance(key, str) or not isinstance(text, str):
            raise RefmemError(f"A note's key and text must be strings, not {key!r} and {text!r}.")
        self._write({"note": key, "text": text})
        return "Saved." if text else "Deleted."

    def read_note(self, key: str) -> str:
        """Read a saved note."""
        if key not in self.notes:
            raise RefmemError(f"There is no note {key!r}. The notes are: {list(self.notes)}.")
        return self.notes[key]

    def fetch(self, turn: int, start: int = 0) -> str:
        """Read an earlier turn in full, from character `start`."""
        require_count("start", start)
        text = self._turn(turn).text
        end = start + self.payload_limit * 3 // 4 if self.payload_limit else len(text)
        return text[start:end] + (f"\n[More from start={end}]" if end < len(text) else "")

    def unpin(self, turn: int) -> None:
        """Let a pinned turn be compacted or dropped like any other."""
        self._write({"unpin": self._turn(turn)["turn"]})

    def replace_view(self, view: list[Message]) -> None:
        """Use a compacted view from now on. The log is not touched."""
        self._require_open()
        saved = {"format": FORMAT, "session": self.id, "turns": len(self.log), "view": view}
        write_atomically(self._view_path, journal.line(saved))
        self.view = view

    def end(self) -> None:
        """Delete the log and the scratchpad. What is written next begins a new session."""
        self._require_open()
        with explained("delete", self.folder):
            self._path.unlink(missing_ok=True)  # First, so that a crash leaves no half session.
            for path in [self._view_path, *self.folder.glob("set-aside-*")]:
                path.unlink(missing_ok=True)
        self._load()

    def close(self) -> None:
        """Let another agent resume this session. Nothing is deleted."""
        self._lock.release()

    def _load(self) -> None:
        self.id = uuid.uuid4().hex[:8]
        self.log: list[Message] = []
        self.view = []
        self.notes: dict[str, str] = {}
        if not self._path.exists():
            return
        records = journal.read(self._path, FORMAT)
        try:
            self.id = records[0]["session"]
            covered, self.view = self._saved_view()
            for record in records[1:]:
                self._apply(record, covered)
        except (LookupError, TypeError, ValueError) as error:
            raise RefmemError(f"{self._path} is damaged ({error!r}). Move it away.") from error

    def _saved_view(self) -> tuple[int, list[Message]]:
        """The last compacted view and how many turns it covers, or else none of either."""
        try:
            saved = json.loads(self._view_path.read_bytes())
            if (saved["format"], saved["session"]) == (FORMAT, self.id):
                return saved["turns"], as_messages(saved["view"])
        except (OSError, ValueError, LookupError, TypeError, RefmemError):
            pass
        return 0, []

    def _write(self, record: journal.Record) -> None:
        self._require_open()
        if not self._path.exists():
            write_atomically(self._path, journal.line({"format": FORMAT, "session": self.id}))
        journal.append(self._path, record)
        self._apply(record)

    def _apply(self, record: journal.Record, covered: int = 0) -> None:
        if "message" in record:
            self.log.append(Message(record["message"]))
            if len(self.log) > covered:
                self.view.append(self._or_reference(self.log[-1]))
        elif "unpin" in record:
            turn = record["unpin"]
            self.log[turn - 1] = Message(self.log[turn - 1], pinned=False)
            self.view = [
                self.log[turn - 1] if m.pinned and m["turn"] == turn else m for m in self.view
            ]
        elif record["text"]:
            self.notes[record["note"]] = record["text"]
        else:
            self.notes.pop(record["note"], None)

    def _or_reference(self, message: Message) -> Message:
        limit, text = self.payload_limit, message.text
        if message.role != "tool" or message.pinned or not limit or len(text) <= limit:
            return message
        turn, preview = message["turn"], text[: min(limit // 4, 200)]
        reference = f"{preview}… [{len(text)} characters. Read them with fetch(turn={turn}).]"
        return Message(
            message, content=reference, id=f"reference to turn {turn}", stands_for=[turn]
        )

    def _turn(self, turn: int) -> Message:
        require_count("turn", turn, least=1)
        if turn > len(self.log):
            raise RefmemError(f"There is no turn {turn}. The log has {len(self.log)}.")
        return self.log[turn - 1]

    def _require_open(self) -> None:
        if not self._lock.is_locked:
            raise RefmemError(f"The session in {self.folder} is closed. Open it again.")
