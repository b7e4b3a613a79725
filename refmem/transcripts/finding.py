"""Finding the conversations in a JSON value, and the reader for each, by their shape."""

from collections.abc import Iterator
from typing import Any

from refmem.support.wire import Json
from refmem.transcripts import agents, chatgpt, claude_ai, claude_code, gemini, items, lists
from refmem.transcripts.builder import Builder
from refmem.transcripts.loose import as_dict, as_list, embedded
from refmem.transcripts.transcript import Transcript

USUAL_KEYS = ("messages", "conversations", "conversation", "traj", "input", "prompt", "contents")
PLACES_NAMED = 20
# For each kind of log: a test that knows one of its records, and the reader for them all.
LOGS = {
    "claude-code": (claude_code.is_record, claude_code.read),
    "codex": (agents.is_codex, agents.read_codex),
    "gemini-cli": (gemini.is_record, gemini.read),
    "pi": (agents.is_pi, agents.read_pi),
    "openhands": (agents.is_openhands, agents.read_openhands),
}


def find_conversations(value: Any, skipped: list[str]) -> list[Transcript]:
    """Read each conversation. One that cannot be read costs only itself."""
    found, faults = [], []
    value = [value] if items.is_message(value) else value
    for number, result in enumerate(_search(value, {}, ""), 1):
        if isinstance(result, str):
            faults.append(f"conversation {number}: {result}")
        elif result.messages:
            found.append(result)
        else:
            reasons = f" ({'; '.join(result.skipped)})" if result.skipped else ""
            faults.append(f"conversation {number}: it has no messages{reasons}")
    skipped += faults[:PLACES_NAMED]
    if more := len(faults[PLACES_NAMED:]):
        skipped.append(f"more conversations that were empty, broken or private: {more}")
    return found


def _search(value: Any, holder: Json, key: str) -> Iterator[Transcript | str]:
    """Each conversation in a value that `holder` has under `key`, or why it was skipped."""
    records = list(map(as_dict, value if isinstance(value, list) else [value]))
    format = next((name for name, (knows, _) in LOGS.items() if any(map(knows, records))), "")
    is_several = len(records) > 1 and all("messages" in record for record in records)
    if format and not is_several:
        builder = Builder()
        LOGS[format][1](records, builder)
        yield builder.finish(format)
    elif isinstance(value, dict):
        yield from _search_object(value)
    elif _is_message_list(value):
        yield lists.read(value, holder, key="" if key in USUAL_KEYS else key)
    elif isinstance(value, list):
        results = [list(_search(item, {}, "")) for item in value]
        for result in results if any(results) else ():
            yield from result or ["it has no list of messages"]


def _search_object(fields: Json) -> Iterator[Transcript | str]:
    if chatgpt.is_conversation(fields):
        yield chatgpt.read(fields)
    elif claude_ai.is_conversation(fields):
        yield claude_ai.read(fields)
    elif (messages := _usual_list(fields)) is not None:
        yield lists.read(messages, fields)
    elif "request" in fields and (messages := _usual_list(as_dict(fields["request"]))):
        yield lists.read(messages, {**as_dict(fields.get("response")), **fields["request"]})
    else:
        for key, value in fields.items():
            yield from _search(value, fields, key)


def _usual_list(fields: Json) -> list[Any] | None:
    for key in USUAL_KEYS:
        if key in fields and _is_message_list(messages := embedded(fields[key])):
            return messages
    if isinstance(fields.get("input"), str) and "model" in fields:  # Responses' short form.
        return [{"type": "message", "role": "user", "content": fields["input"]}]
    return None


def _is_message_list(value: Any) -> bool:
    return any(map(items.is_message, as_list(value)))
