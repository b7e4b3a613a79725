"""From a file to its conversations: is it a zip, a folder, JSON or pasted text?"""

import os
import re
from collections.abc import Iterable
from io import BufferedReader, BytesIO
from itertools import groupby

from refmem.errors import RefmemError
from refmem.support.files import as_path, decode, explained
from refmem.transcripts import aider, archives, documents, limits, otel
from refmem.transcripts.finding import find_conversations
from refmem.transcripts.pasted import read_pasted
from refmem.transcripts.transcript import Transcript, Transcripts

NOT_TEXT = {b"\x1f\x8b": "packed with gzip", b"%PDF": "a PDF", b"{\\rtf": "rich text"}
# OpenHands saves a conversation as a folder, with a file for each event.
PIECE = re.compile(r"(events/(event-)?\d[\w-]*|base_state)\.json$")
EXPECTED = (
    "Give a ChatGPT or Claude export, a coding agent's log, JSON messages with a 'role' and a "
    "'content', or text whose turns start with 'User:' and 'Assistant:'."
)


def read_transcripts(path: str | os.PathLike[str]) -> Transcripts:
    """Read every conversation in a file, whatever the file is called. There is at least one."""
    path = as_path(path)
    with explained("read", path):
        folder = path.absolute().parent if path.name in ("events", "base_state.json") else path
        if events := [*folder.glob("events/*.json")]:
            pieces = [*folder.glob("base_state.json"), *events]
            limits.require_small(sum(piece.stat().st_size for piece in pieces), str(path))
            return parse_transcripts(_joined((p.name, p.read_bytes()) for p in pieces), str(path))
        with path.open("rb") as file:
            return _read(file, path.stat().st_size, str(path))


def parse_transcripts(data: bytes, name: str) -> Transcripts:
    """Read every conversation in some bytes, such as an upload. `name` is only for messages."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise RefmemError(f"data is a {type(data).__name__}. Give bytes, such as text.encode().")
    return _read(BufferedReader(BytesIO(data)), len(data), name)


def _read(file: BufferedReader, size: int, name: str) -> Transcripts:
    found = Transcripts()
    if file.peek(4).startswith(archives.SIGNATURES):
        _read_zip(file, name, found)
    else:
        limits.require_small(size, name)
        text = _text(file.read(size or limits.MAX_BYTES + 1), name)
        found += _read_text(text, name, found.skipped)
    if not found:
        reasons = "".join(f" Skipped: {note.rstrip('.')}." for note in found.skipped[:3])
        raise RefmemError(f"No conversation was found in {name}.{reasons} {EXPECTED}")
    return found


def _read_zip(file: BufferedReader, name: str, found: Transcripts) -> None:
    others = 0
    members = archives.unpack(file, name, found.skipped)
    for member, pieces in groupby(members, lambda pair: PIECE.sub("events", pair[0])):
        skipped: list[str] = []
        try:
            inside = _read_text(_text(_joined(pieces), member), member, skipped)
        except RefmemError as error:
            found.skipped.append(str(error))
            continue
        found += inside
        found.skipped += [f"{member}, {note}" for note in skipped]
        others += not inside and not skipped
    if others:
        found.skipped.append(f"files with no conversation in them: {others}")


def _joined(files: Iterable[tuple[str, bytes]]) -> bytes:
    """Join some files in the order of the numbers in their names, so that 9 is before 10."""
    return b"\n".join(data for _, data in sorted(files, key=lambda one: (len(one[0]), one[0])))


def _read_text(text: str, name: str, skipped: list[str]) -> list[Transcript]:
    start = 0
    if not documents.OPENING.match(text):
        if sessions := aider.read(text):
            return sessions
        if pasted := read_pasted(text):
            return [pasted]
        if not (opening := documents.LATER_OPENING.search(text)):
            return []
        start = opening.start()
        line = text.count("\n", 0, start) + 1
        skipped.append(f"the text above line {line}, where the JSON starts")
    value = documents.parse_json(text, name, skipped, start=start)
    traced = otel.read(value, skipped) if '"gen_ai.' in text else []
    return traced or find_conversations(value, skipped)


def _text(data: bytes, name: str) -> str:
    """Return a file's text, or refuse a file that is too large or is not text."""
    limits.require_small(len(data), name)  # A pipe has no size until it is read.
    for signature, kind in NOT_TEXT.items():
        if data.startswith(signature):
            raise RefmemError(f"{name} is {kind}. Unpack it, or save it as plain text.")
    return decode(data, name, may_be_cut=True)
