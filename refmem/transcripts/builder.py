"""The one mechanism under every reader: it turns loose messages into a transcript.

A reader only says what each of its file's records is: a message (`add`), a provider's count
(`measure`), a compaction (`compact`), or none of those (`skip`). The builder does the rest. It
joins the pieces of a reply, places each result behind its call, sets a harness's text apart, and
follows which messages are still in the window. A call that was never answered stays as it is.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from refmem.messages import Message
from refmem.support import wire
from refmem.support.markup import shorten
from refmem.support.wire import Json
from refmem.transcripts import items
from refmem.transcripts.injected import set_apart
from refmem.transcripts.loose import as_count, as_dict, as_list, as_time, first, label
from refmem.transcripts.parts import clean_content
from refmem.transcripts.transcript import Transcript
from refmem.transcripts.usage import Usage, read_usage

MADE_UP = "refmem_call_"
SPEECH = ("refusal", "reasoning_content")  # What a message can say outside its content.
TITLE_LENGTH = 60
KINDS_NAMED = 30
CALLS_SEARCHED = 100


@dataclass(slots=True)
class _Exchange:
    """A message, the results of its calls, and the names of the calls that still wait, by id."""

    head: Json
    results: list[Json] = field(default_factory=list)
    waiting: dict[str, str] = field(default_factory=dict)
    usage: Usage | None = None
    dropped_at: int | None = None  # How many exchanges there were when it left the window.


class Builder:
    """One transcript while it is read. A reader may set its `title` and its `tools`."""

    def __init__(self) -> None:
        self.title = ""
        self.tools: Any = None
        self._exchanges: list[_Exchange] = []
        self._window: list[_Exchange] = []
        self._callers: dict[str, _Exchange] = {}  # Files reuse ids, so the newest call wins.
        self._compactions: dict[int, int] = {}  # After so many exchanges, from so many tokens.
        self._skipped: Counter[str] = Counter()
        self._reply = _Exchange({})  # The assistant's latest.
        self._reply_id = ""
        self._before: Json = {}  # The latest entry.
        self._runs = 0  # Of entries that continue one another.
        self._made_up = 0

    def skip(self, kind: str, *, count: int = 1) -> None:
        known = kind in self._skipped or len(self._skipped) < KINDS_NAMED
        self._skipped[kind if known else "other kinds"] += count

    def skip_record(self, record: Json, *keys: str) -> None:
        self.skip(f"records of type {label(record, *keys, 'type')!r:.40}")

    def add(self, entry: Json, *, reply: str = "", unasked: bool = False, **fields: Any) -> None:
        """Take a message in any dialect, with any `fields` in place of its own.

        The assistant's messages with the same `reply` id are pieces of one. If results may come
        `unasked`, no call is made up for them.
        """
        entry = entry | fields
        self._runs += not items.continues(self._before, entry)
        self._before = entry
        reply = reply or f"run {self._runs}"
        for piece in items.chat_messages(entry, self.skip):
            message = self._clean(piece)
            calls = [call for call in as_list(piece.get("tool_calls")) if isinstance(call, dict)]
            if message["role"] == "tool":
                self._answer(message, label(piece, "tool_call_id", "toolCallId"), unasked)
            elif calls or message["content"] is not None or message.keys() & SPEECH:
                self._say({**message, "role": "assistant"} if calls else message, calls, reply)
            else:
                self.skip("empty messages")
            reply = ""  # What follows a result in the same entry is a new reply.
        if "usage" in entry:
            self.measure(entry["usage"], label(entry, "model"))

    def awaits_count(self) -> bool:
        return bool(self._reply.head) and not self._reply.usage

    def measure(self, record: Any, model: str = "") -> None:
        """Take the provider's count for the latest reply. A later count is the more complete."""
        if not as_dict(record):
            return
        if not (usage := read_usage(record, model)):
            self.skip("usage records whose figures are missing or are not counts")
        elif usage.window:  # A request that failed has only zeros.
            self._reply.usage = usage

    def compact(self, summary: Any, kept: Iterable[Any] = (), size: Any = None) -> None:
        """Empty the window, but for the system prompt and the messages whose ids are `kept`."""
        place = len(self._exchanges)
        ids = set(map(str, kept))
        if place not in self._compactions:  # Two records may mark the same one.
            self._compactions[place] = as_count(size)
            for one in self._window:
                is_kept = one.head.get("id") in ids and one.head.get("loaded") != "summary"
                one.dropped_at = None if is_kept or one.head["role"] == "system" else place
        self._window = [one for one in self._window if one.dropped_at is None]
        self._reply_id = ""
        if summary:
            self.add({"role": "user", "content": summary, "loaded": "summary"})

    def finish(self, format: str) -> Transcript:
        skipped = [f"{kind}: {count}" for kind, count in self._skipped.items() if count]
        tools = [tool for tool in as_list(self.tools) if isinstance(tool, dict)] or None
        made = Transcript("", [], format, skipped, tools=tools)
        starts = [0]  # Of each exchange, among the messages.
        for exchange in self._exchanges:
            if exchange.usage:
                made.usage[starts[-1]] = exchange.usage
            made.messages += map(Message, [exchange.head, *exchange.results])
            starts.append(len(made.messages))
        made.compacted_from = {starts[at]: size for at, size in self._compactions.items() if size}
        made.dropped = {starts[at]: [] for at in self._compactions}
        made.compactions = list(made.dropped)
        for at, exchange in enumerate(self._exchanges):
            if exchange.dropped_at is not None:
                made.dropped[starts[exchange.dropped_at]] += range(starts[at], starts[at + 1])
        opening = " ".join(opening_words(made.messages).lstrip()[: TITLE_LENGTH * 4].split())
        made.title = wire.encodable(" ".join(self.title.split()) or shorten(opening, TITLE_LENGTH))
        return made

    def _clean(self, fields: Json) -> Json:
        role = fields["role"]
        message = {"role": role, "content": clean_content(fields.get("content"), role, self.skip)}
        for key in ("name", "id", "loaded", *SPEECH):
            if fields.get(key) is not None and (value := label(fields, key)):
                message[key] = value
        for key in ("pinned", "is_error"):
            if fields.get(key) is True:
                message[key] = True
        if fields.get("time") and (time := as_time(fields["time"])):
            message["time"] = time
        elif fields.get("time"):
            self.skip("times that are not ISO 8601 or seconds since 1970")
        return message

    def _say(self, message: Json, calls: list[Json], reply: str = "") -> None:
        is_reply = message["role"] == "assistant"
        if not (is_reply and reply and reply == self._reply_id):
            exchanges = [_Exchange(piece) for piece in set_apart(message)]
            self._exchanges += exchanges
            self._window += exchanges
            if is_reply:
                self._reply = exchanges[0]
                self._reply_id = reply
        elif said := wire.parts(message):
            self._reply.head["content"] = wire.parts(self._reply.head)
            self._reply.head["content"] += said
        for call in calls:
            self._call(call, self._reply)

    def _call(self, call: Json, exchange: _Exchange) -> None:
        function = as_dict(first(call, "function", "custom")) or call
        name = label(function, "name", "toolName", "tool_name") or "tool"
        call_id = label(call, *items.CALL_IDS)
        while not call_id or call_id in exchange.waiting:
            self._made_up += 1
            call_id = f"{MADE_UP}{self._made_up}"
        arguments = first(function, "arguments", "input", "args", "parameters")
        exchange.head.setdefault("tool_calls", []).append(wire.tool_call(call_id, name, arguments))
        exchange.waiting[call_id] = name
        self._callers[call_id] = exchange

    def _answer(self, result: Json, call_id: str, unasked: bool) -> None:
        exchange = self._callers.get(call_id, self._reply)
        result["content"] = result["content"] or ""
        if answered := call_id if call_id in exchange.waiting else self._guess(result, call_id):
            exchange = self._callers[answered]
            del exchange.waiting[answered]
            exchange.results.append({**result, "tool_call_id": answered})
        elif not result["content"]:
            self.skip("empty messages")
        elif unasked and self._exchanges and (results := self._exchanges[-1].results):
            results[-1]["content"] = [*wire.parts(results[-1]), *wire.parts(result)]
        elif unasked:
            self._say({**result, "role": "user", "loaded": "harness"}, [])
        else:
            self.skip("tool results with no call, kept behind a made-up one")
            call = {"id": call_id, "name": result.get("name")}
            self._say({"role": "assistant", "content": None}, [call])
            self._answer(result, call_id, unasked)

    def _guess(self, result: Json, call_id: str) -> str:
        """Where one side has no id: the latest reply's first call of that name, or its first."""
        waiting = self._reply.waiting
        ids = [id for id in islice(waiting, CALLS_SEARCHED) if not call_id or MADE_UP in id]
        return min(ids, key=lambda id: waiting[id] != result.get("name"), default="")


def opening_words(messages: list[Message]) -> str:
    """Return the first thing that the user said."""
    return next((m.text for m in messages if m.is_request and m.text.strip()), "Untitled")
