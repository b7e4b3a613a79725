"""OpenTelemetry spans of model calls. Each has its whole prompt, so most of it repeats the last."""

import re
from collections.abc import Iterator
from typing import Any

from refmem.support.wire import Json
from refmem.transcripts.loose import as_dict, as_list, dig, embedded, first, label
from refmem.transcripts.threads import Threads
from refmem.transcripts.transcript import Transcript

HOLDERS = """resourceSpans resource_spans batches scopeSpans scope_spans spans data
    resourceLogs scopeLogs logRecords""".split()
STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timeUnixNano")
EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")


def read(value: Any, skipped: list[str]) -> list[Transcript]:
    """Return the conversations in some spans."""
    spans = sorted(_spans(value), key=lambda span: label(span, "start"))
    # An agent's span repeats its calls' messages, and adds up their counts.
    calls = [s for s in spans if "agent" not in label(dig(s, "operation"), "name")] or spans
    calls = [span for span in calls if _messages(span, "input", "prompt")]
    if others := len(spans) - len(calls):
        skipped.append(f"OpenTelemetry spans that record no prompt of their own: {others}")
    threads = Threads()
    for span in calls:
        prompt = _messages(span, "input", "prompt")
        answers = [{"role": "assistant"} | one for one in _messages(span, "output", "completion")]
        system = embedded(span.get("system_instructions"))
        builder = threads.add(system, prompt, answers[0] if answers else None)
        builder.skip("further answers to one prompt", count=len(answers[1:]))
        usage = dig(span, "usage")
        figures = {"prompt_tokens": usage.get("input_tokens"), **usage}
        figures["cached"] = dig(usage, "cache_read").get("input_tokens")
        figures["cacheWrite"] = dig(usage, "cache_creation").get("input_tokens")
        model = label(dig(span, "request"), "model")
        builder.measure(figures if answers and usage else None, model)
        builder.tools = embedded(dig(span, "tool").get("definitions")) or builder.tools
    transcripts = [thread.builder.finish("opentelemetry") for thread in threads.all]
    return [transcript for transcript in transcripts if transcript.messages]


def _spans(value: Any) -> list[Json]:
    """Join each span with its log records, which may repeat it, or hold one message each."""
    spans: dict[str | int, Json] = {}
    for place, (item, tree) in enumerate(_records(value)):
        span_id = label(item | dig(item, "context"), "spanId", "span_id").strip("0x")
        span = spans.setdefault(span_id or place, {})
        if event := EVENT.fullmatch(label(item, "eventName", "event_name")):
            body = dig(item, "body")
            body = as_dict(_plain(body)) if "kvlistValue" in body else body
            key = "prompt" if event[1] else "completion"
            message = {"role": event[1] or "assistant", "tool_call_id": body.get("id")}
            span[key] = [*as_list(span.get(key)), message | body | dig(body, "message")]
            continue
        known = len(_messages(span, "input", "prompt"))
        if known and len(_messages(tree, "input", "prompt")) not in (0, known):
            span = spans[place] = {}  # It is another call within the same span.
        span |= tree | {"start": label(item, *STARTS) or span.get("start")}
    return list(spans.values())


def _records(value: Any) -> Iterator[tuple[Json, Json]]:
    """Yield each record, and its `gen_ai` attributes with their dotted names unfolded."""
    for item in map(as_dict, value if isinstance(value, list) else [value]):
        attributes = first(item, "attributes", "tags") or item
        tree: Json = {}
        for name, leaf in (_pairs(attributes) or as_dict(attributes)).items():
            if name.startswith("gen_ai.") and name.count(".") < 9:
                *path, last = name.split(".")
                branch = tree
                for step in path:
                    branch[step] = branch = as_dict(branch.get(step))
                branch[last] = leaf
        if tree:
            yield item, dig(tree, "gen_ai")
        elif holder := first(item, *HOLDERS):
            yield from _records(holder)


def _pairs(pairs: Any) -> Json:
    return {label(one, "key"): _plain(one.get("value")) for one in map(as_dict, as_list(pairs))}


def _plain(value: Any) -> Any:
    """Take a value out of OTLP's wrapping, such as {"stringValue": "Hi"}."""
    match value:
        case {"arrayValue": {"values": list(values)}}:
            return list(map(_plain, values))
        case {"kvlistValue": {"values": list(pairs)}}:
            return _pairs(pairs)
    return next(iter(as_dict(value).values()), value)


def _messages(span: Json, new_name: str, old_name: str) -> list[Json]:
    """Return `input.messages`, which is a list, or else `prompt.0`, `prompt.1` and so on."""
    listed = _numbered(embedded(dig(span, new_name).get("messages") or span.get(old_name)))
    messages = []
    for message in map(as_dict, listed):
        blocks = as_list(embedded(message.get("content")))  # An attribute holds them as JSON.
        content = {"content": blocks} if any("type" in as_dict(one) for one in blocks) else {}
        messages.append(message | content | {"tool_calls": _numbered(message.get("tool_calls"))})
    return messages


def _numbered(value: Any) -> list[Any]:
    numbers = sorted(filter(str.isdecimal, as_dict(value)), key=lambda key: key.zfill(9))
    return [value[number] for number in numbers] or as_list(value)
