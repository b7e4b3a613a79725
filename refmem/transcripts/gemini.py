"""A chat from Gemini CLI. An older file lists its messages, and a newer one has each change."""

from typing import Any

from refmem.support import wire
from refmem.support.wire import Json
from refmem.transcripts.branches import DEAD, from_id
from refmem.transcripts.builder import Builder
from refmem.transcripts.loose import as_dict, as_list, dig, label, words

SNAPSHOT = "<state_snapshot>"  # How a summary begins.
CANNED = (  # What the harness says in the model's name.
    "Got it. Thanks for the additional context!",
    "[The previous response was interrupted before it completed.]",
)


def is_record(record: Json) -> bool:
    is_session = "sessionId" in record and "projectHash" in record
    return is_session or (record.get("type") == "gemini" and "content" in record)


def read(records: list[Json], builder: Builder) -> None:
    """A reply holds its calls, and each call its result, which a user's message may repeat."""
    answered: set[str] = set()
    messages = _replayed(records, builder)
    logs_summaries = any(map(_is_summary, messages))
    for message in messages:
        fields = wire.only(message, "id", "timestamp", "toolCalls", "content") | {"role": "user"}
        if "kept" in message:
            builder.compact(None, as_list(message["kept"]))
        match message:
            case _ if _is_summary(message):
                builder.add(fields, loaded="summary")
            case {"type": "user", "content": list(parts)}:
                if new := [part for part in parts if _answers(part) not in answered]:
                    builder.add(fields, content=new)
            case {"type": "user"}:
                builder.add(fields)
            case {"type": "gemini"} if _gist(message)[1] in CANNED:
                builder.add(fields, loaded="harness")
            case {"type": "gemini"}:
                thoughts = map(as_dict, as_list(message.get("thoughts")))
                reasoning = "\n".join(label(one, "description") for one in thoughts)
                builder.add(fields, role="assistant", reasoning=reasoning)
                builder.measure(message.get("tokens"), label(message, "model"))
                # After a resume, each of several parallel calls holds the results of them all.
                for call in map(as_dict, as_list(message.get("toolCalls"))):
                    if (result := call.get("result")) and label(call, "id") not in answered:
                        builder.add({"role": "tool", "toolCallId": call.get("id")}, content=result)
                        answered |= {label(call, "id"), *map(_answers, as_list(result))} - {""}
            case {"type": "info", "content": ""} if not logs_summaries:
                builder.compact(None)  # That is all that an older version says of one.
            case _:
                builder.skip_record(message)


def _replayed(records: list[Json], builder: Builder) -> list[Json]:
    """Apply each change, and return the messages: all but those that were rewound."""
    said: dict[str, Json] = {}
    window: dict[str, Json] = {}  # Those that the model still sees, by their latest ids.
    for place, record in enumerate(records):
        record = dig(record, "$set") or record
        builder.title = label(record, "summary") or builder.title
        written: dict[str, Json] = {}
        gone: list[Any] = []
        match record:
            case {"messages": list(history)}:  # It replaces all that went before.
                written = {label(as_dict(m), "id") or f"#{n}": m for n, m in enumerate(history)}
                gone = [id for id in window if id not in written]
            case {"$rewindTo": id}:
                gone = from_id(list(window), id)
            case {"$patch": dict(patch)}:
                gone = [id for id in map(str, as_list(patch.get("removeIds"))) if id in window]
                for change in map(as_dict, [patch, *as_list(patch.get("updates"))]):
                    _patch(window.get(label(change, "id"), {}), change)
            case {"type": _}:  # A message is written again each time that it grows.
                written = {label(record, "id") or f"line {place}": record}
            case _ if record.keys().isdisjoint({"sessionId", "lastUpdated", "summary"}):
                builder.skip_record(record)
        for id, message in written.items():
            if id not in window:
                window[id] = said[id] = {"id": id}
            window[id].update(as_dict(message), id=window[id]["id"])
        if gone:
            _remove(gone, window, said, builder)
    return list(said.values())


def _remove(gone: list[str], window: dict[str, Json], said: Json, builder: Builder) -> None:
    """Take messages out of the window. It is a compaction if a new summary came after them."""
    later = from_id(list(window), gone[0])
    left = [window.pop(id) for id in dict.fromkeys(gone)]
    later = [id for id in later if id in window]
    summaries = [window[id] for id in later if _is_summary(window[id]) and "kept" not in window[id]]
    if not summaries:
        builder.skip(DEAD, count=sum(bool(said.pop(message["id"], None)) for message in left))
        return
    # The newest turns stay, but are written again under new ids. Each is its original once more.
    originals = [message for message in left if message.get("type") in ("user", "gemini")]
    for id, original in zip(reversed(later), reversed(originals), strict=False):
        if _gist(window[id]) != _gist(original):
            break
        said.pop(id, None)
        window[id] = original
    summaries[-1]["kept"] = [message["id"] for message in window.values()]


def _patch(message: Json, change: Json) -> None:
    """Change a message in place. Its calls are changed one by one, and keep their other fields."""
    message.update(wire.only(change, "content", "tokens", "thoughts"))
    if any(as_dict(part).get("thought") for part in as_list(change.get("content"))):
        message["thoughts"] = []  # They are in its content now.
    calls: dict[str, Json] = {}
    for call in map(as_dict, as_list(message.get("toolCalls")) + as_list(change.get("toolCalls"))):
        calls.setdefault(label(call, "id") or f"#{len(calls)}", {}).update(call)
    message["toolCalls"] = list(calls.values())


def _gist(message: Json) -> tuple[str, str]:
    """Return who said what. A copy lacks its original's thoughts."""
    aloud = [part for part in as_list(message.get("content")) if not as_dict(part).get("thought")]
    return label(message, "type"), (words(aloud) or label(message, "content")).strip()


def _is_summary(message: Json) -> bool:
    return message.get("type") == "user" and SNAPSHOT in words(message.get("content"))


def _answers(part: Any) -> str:
    return label(dig(part, "functionResponse"), "id")
