"""A session log from Claude Code: a record a line, of which some are turns."""

import re
from typing import Any

from refmem.support.wire import Json
from refmem.transcripts.branches import DEAD, from_id, live_branch
from refmem.transcripts.builder import Builder
from refmem.transcripts.loose import as_dict, as_list, dig, first, label, words

TITLE_KEYS = ("customTitle", "aiTitle", "summary")
# What the user types on refusing a call comes back in that call's result.
REFUSAL = re.compile(r"(The user doesn't want to .{0,300}?the user said:\n)(.+)", re.DOTALL)


def is_record(record: Json) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def read(records: list[Json], builder: Builder) -> None:
    titles = (label(record, key) for key in TITLE_KEYS for record in reversed(records))
    builder.title = next(filter(None, titles), "")
    # Newer versions log the system prompt and the tools. A side task's request has fewer tools.
    shape = max((dig(r, "shape") for r in records), key=lambda one: len(as_list(one.get("tools"))))
    builder.tools = shape.get("tools")
    if shape.get("system"):
        builder.add({"role": "system", "content": shape["system"]})
    # A prompt that is typed while the assistant works is queued. It may be logged only there.
    logged = {""}
    if any("operation" in record for record in records):
        logged |= {words(_content(r)) for r in records if r.get("operation") in (None, "popAll")}
    passed = []
    for record in _live(records, builder):
        passed.append(record.get("uuid"))
        stamp = {"role": "user", "id": record.get("uuid"), "time": record.get("timestamp")}
        content = _content(record)
        match record:
            case {"subtype": "compact_boundary"}:
                about = as_dict(first(record, "compactMetadata", "compact_metadata"))
                kept = as_list(dig(about, "preservedMessages").get("uuids"))
                kept = kept or from_id(passed, dig(about, "preservedSegment").get("headUuid"))
                builder.compact(None, kept, first(about, "preTokens", "pre_tokens"))
            case {"isApiErrorMessage": True}:
                builder.skip("notices from Claude Code itself")
            case {"isCompactSummary": True}:
                builder.compact(None)  # Older logs have no boundary before it.
                builder.add(stamp, content=content, loaded="summary")
            case {"type": "assistant", "message": dict(message)}:
                builder.add(message | stamp, role="assistant", reply=_reply_id(record))
            case {"isMeta": True, "type": "user"} | {"subtype": "local_command"}:
                builder.add(stamp, content=content, loaded="harness")
            case {"type": "user"} | {"attachment": {"type": "queued_command"}}:
                builder.add(stamp, content=_with_refusals(content))
            case {"rendered": [*shown]} if shown:  # An attachment, such as CLAUDE.md.
                content = "\n".join(words(as_dict(one).get("content")) for one in shown)
                builder.add(stamp, content=content, loaded="harness")
            case {"operation": "enqueue"} if (
                words(content) not in logged and words(content)[0] != "/"
            ):
                builder.add(stamp, content=content)
            case _ if record.get("shape") != shape:
                builder.skip_record(record)


def _with_refusals(content: Any) -> Any:
    """Move the user's words out of the results of refused calls, to the end of the message."""
    blocks = []
    said = []
    for block in map(as_dict, as_list(content)):
        match = block.get("is_error") and REFUSAL.match(label(block, "content"))
        blocks.append({**block, "content": match[1]} if match else block)
        said += [match[2]] if match else []
    return blocks + said if said else content


def _live(records: list[Json], builder: Builder) -> list[Json]:
    """Return the records without subagents, repeats and rewound turns."""
    # A subagent has a window of its own. Its records are read only from a file of its own.
    main = [r for r in records if not r.get("isSidechain") and not r.get("parent_tool_use_id")]
    main = main if any(map(is_record, main)) else records
    builder.skip("records of subagents", count=len(records) - len(main))
    # Links across a compaction are often wrong, so each stretch between two is a tree of its own.
    stretches: list[list[Json]] = [[]]
    seen: dict[str, Json] = {}
    for record in main:
        earlier = seen.setdefault(uuid, record) if (uuid := label(record, "uuid")) else record
        if earlier is not record and _content(earlier) == _content(record):
            builder.skip("repeated records")  # Resuming a session can write it again.
        elif record.get("subtype") == "compact_boundary":
            stretches.append([record])
        else:
            stretches[-1].append(record)
    return [record for stretch in stretches for record in _branch(stretch, builder)]


def _branch(records: list[Json], builder: Builder) -> list[Json]:
    """All but the turns that were rewound, in the order of the file."""
    nodes = [record for record in records if "uuid" in record]
    links = [(label(node, "uuid"), label(node, "parentUuid")) for node in nodes]
    if (leaf := max((at for at, node in enumerate(nodes) if _counts(node)), default=-1)) < 0:
        return records
    live = {id(nodes[at]) for at in live_branch(links, leaf, builder)}
    # Parallel calls fork the tree, so the rest of a reply, and its results, hang off the branch.
    replies = {_reply_id(node) for node in nodes if id(node) in live} - {""}
    live |= {id(node) for node in nodes if _reply_id(node) in replies}
    calls = {call for node in nodes if id(node) in live for call in _ids(node, "id")}
    calls -= {call for node in nodes if id(node) in live for call in _ids(node, "tool_use_id")}
    live |= {id(node) for node in nodes if calls & _ids(node, "tool_use_id")}
    kept = [record for record in records if id(record) in live or not _counts(record)]
    builder.skip(DEAD, count=len(records) - len(kept))
    return kept


def _counts(record: Json) -> bool:
    """Whether it matters which branch a record is on."""
    return "uuid" in record and (is_record(record) or "prompt" in dig(record, "attachment"))


def _content(record: Json) -> Any:
    holder = as_dict(record.get("message") or record.get("attachment") or record)
    return holder.get("content", holder.get("prompt"))


def _reply_id(record: Json) -> str:
    return label(dig(record, "message"), "id") if record.get("type") == "assistant" else ""


def _ids(record: Json, key: str) -> set[str]:
    return {label(as_dict(block), key) for block in as_list(_content(record))} - {""}
