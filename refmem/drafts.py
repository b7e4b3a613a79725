"""Turning a caller's text and messages into memories that are ready to be judged and stored."""

import re
from typing import Any

from refmem import gate, wire
from refmem.errors import RefmemError
from refmem.ledger import source_of
from refmem.messages import Message, Messages, as_messages
from refmem.records import KINDS, Memory, Time, checked_scope, file_state, when
from refmem.revision import fingerprint
from refmem.secrets import mask_secrets

ORIGINS = ("user", "assistant", *gate.UNTRUSTED)
LONGEST_LABEL = 2000


def draft_note(
    text: str,
    source: str,
    scope: str,
    kind: str | None,
    valid_from: Time,
    expires: Time,
    labels: dict[str, Any],
) -> Memory:
    if not isinstance(text, str):
        raise RefmemError(f"A note is text, and this is a {type(text).__name__}.")
    given = {name: _label(name, value) for name, value in labels.items() if value is not None}
    source = _label("source", source)
    origin = given.pop("origin", None) or _origin_of(given.get("author"), source)
    for name, value, allowed in (("kind", kind or KINDS[0], KINDS), ("origin", origin, ORIGINS)):
        if value not in allowed:
            raise RefmemError(f"{name} is {value!r}. Use one of: {', '.join(allowed)}.")
    file, digest = file_state(source)
    return Memory(
        0, wire.encodable(text.strip()), kind or "", source, checked_scope(scope), when(valid_from),
        author=given.get("author", origin), origin=origin, written=when(None),
        reason="",
        key=given.get("key"), session=given.get("session"), file=file, file_digest=digest,
        thread=f"key:{given['key']}" if "key" in given else None,
        expires=None if expires is None else when(expires),
    )  # fmt: skip


def draft_turns(messages: Messages, scope: str, session: str | None) -> list[Memory]:
    """What was said. System prompts and loaded memories are left out."""
    turns, scope = as_messages(messages), checked_scope(scope)
    if session is None:  # The same conversation gets the same name, so it is archived only once.
        session = fingerprint(repr([(m.text, m.get("time")) for m in turns[:2]]))[:8]
    session = _label("session", session)
    return [
        _draft_turn(message, citation(message, number, session), scope, session)
        for number, message in enumerate(turns, 1)
        if message.text.strip()
        and message.role not in wire.SYSTEM_ROLES
        and "loaded" not in message
    ]


def citation(message: Message, number: int, session: str) -> str:
    """A turn's source: its own id, or else its place in its session."""
    place = source_of(message, number)
    return place if message.get("id") is not None else f"session {session}, {place}"


def _draft_turn(message: Message, source: str, scope: str, session: str) -> Memory:
    text, time = mask_secrets(wire.encodable(message.text)), when(message.get("time"))
    planted = gate.planted(text, message.role)  # It is kept on record, but it never holds.
    return Memory(
        0, text, "episodic", _label("id", source), scope, time,
        author=_label("name", message.get("name") or message.role), origin=message.role,
        reason=planted or "a record of what was said", written=when(None), archived=True,
        session=session, valid_until=time if planted else None,
    )  # fmt: skip


def _origin_of(author: str | None, source: str) -> str:
    if author in ORIGINS:
        return str(author)
    if re.match(r"tool(?![a-z])", source, re.IGNORECASE):
        return "tool"
    return "document" if re.match(r"(doc|document|web|https?):", source, re.IGNORECASE) else "user"


def _label(name: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= LONGEST_LABEL:
        raise RefmemError(f"{name} must be a text of 1 to {LONGEST_LABEL} characters.")
    return mask_secrets(wire.encodable(value))
