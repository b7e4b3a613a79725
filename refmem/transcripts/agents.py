"""The logs of three coding agents: Codex, pi and OpenHands.

Each reader is a mapping from the kinds of record to the builder's calls. Its last case counts
whatever it does not know, so that no log is half read in silence.
"""

from refmem.support import wire
from refmem.support.wire import Json
from refmem.text import speech
from refmem.transcripts.branches import DEAD, from_id, last_branch
from refmem.transcripts.builder import Builder
from refmem.transcripts.loose import as_count, as_dict, as_list, as_text, dig, first, label, words

BOOKKEEPING = "null recall change_agent_state agent_state_changed condensation_request".split()


def is_codex(record: Json) -> bool:
    return record.get("type") == "response_item" and "payload" in record


def read_codex(records: list[Json], builder: Builder) -> None:
    """Read a rollout: the Responses API's items, among events that mostly repeat them."""
    said: dict[str, int] = {}  # Where each text was last sent, to know it in a later history.
    model = ""
    counted: Json = {}
    if dig(records[0], "payload").get("history_base"):  # A rewind starts a new file.
        builder.skip("earlier histories that are in another rollout (history_base)")
    is_early = False  # Older versions write a reply's count before the reply, and newer ones after.
    for place, record in enumerate(_without_rollbacks(records, builder)):
        payload = dig(record, "payload")
        match record.get("type"), payload:
            case "session_meta", {"base_instructions": {"text": prompt}} if not place:
                builder.add({"role": "system", "content": prompt})
            case "response_item", _ if dig(record, "metadata").get("compaction_output"):
                builder.skip("replies that wrote a summary")
            case "response_item", _:
                builder.add(payload, id=place, time=record.get("timestamp"))
                if payload.get("role") in ("user", "developer"):
                    said[words(payload.get("content"))] = place
            case "turn_context", {"model": str(name)}:
                model = name
            case "event_msg", {"type": "token_count", "info": dict(info)} if info != counted:
                is_early = is_early if counted else not builder.awaits_count()
                if builder.awaits_count():  # If not, it is the count of a summary's own call.
                    builder.measure(dig(counted if is_early else info, "last_token_usage"), model)
                counted = info
            case "compacted", _:
                history = as_list(payload.get("replacement_history"))
                texts = [words(as_dict(item).get("content")) for item in history]
                new = list(filter(speech.RECAP.match, texts))
                kept = map(said.get, texts or said)  # With no history, the user's turns stay.
                builder.compact(payload.get("message") or "".join(new[-1:]), kept)
            case _:
                builder.skip_record(payload if record.get("type") == "event_msg" else record)
    if is_early and builder.awaits_count():
        builder.measure(dig(counted, "last_token_usage"), model)


def _without_rollbacks(records: list[Json], builder: Builder) -> list[Json]:
    """A rollback takes back the user's last few turns, with all that came after them."""
    live: list[Json] = []
    turns = []
    for record in records:
        payload = dig(record, "payload")
        text = words(payload.get("content")) if payload.get("role") == "user" else ""
        if speech.typed(text).strip():
            turns.append(len(live))
        live.append(record)
        if payload.get("type") == "thread_rolled_back":
            for _ in range(min(as_count(payload.get("num_turns")), len(turns))):
                builder.skip(DEAD, count=sum(map(is_codex, live[turns[-1] :])))
                del live[turns.pop() :]
    return live


def is_pi(record: Json) -> bool:
    if record.get("type") == "session":
        return "cwd" in record and "timestamp" in record
    return record.get("type") == "message" and "timestamp" in dig(record, "message")


def read_pi(records: list[Json], builder: Builder) -> None:
    """Read a session. Since version 2 its entries form a tree, of which the last is the leaf."""
    records = last_branch(records, "parentId", builder)
    ids = [record.get("id", place) for place, record in enumerate(records)]
    for place, record in enumerate(records):
        message = dig(record, "message") or record
        stamp = {"role": "user", "id": ids[place], "time": record.get("timestamp")}
        said = first(message, "content", "summary")
        match label(message, "role", "type"):
            case "user" | "assistant" as role:  # A reply that was stopped may be empty.
                builder.add(message | stamp, role=role, content=said or "")
            case "system":  # A later one has only the sections and the tools that changed.
                sections = map(as_text, dig(message, "sections").values())
                prompt = "\n\n".join(filter(None, [words(said), *sections]))
                builder.add(stamp, role="system", content=prompt or None)
                builder.tools = as_list(builder.tools) + as_list(message.get("toolsAdded"))
            case "toolResult":
                builder.add(message | stamp, role="tool", is_error=message.get("isError"))
            case "bashExecution" if not message.get("excludeFromContext"):
                output = f"{label(message, 'command')}\n{label(message, 'output')}"
                builder.add(stamp, content=output, loaded="harness")
            case "custom_message" | "branch_summary" | "hookMessage" | "custom" if said:
                builder.add(stamp, content=said, loaded="harness")
            case "compaction":
                start = first(record, "firstKeptEntryId", "firstKeptEntryIndex")
                builder.compact(said, from_id(ids[:place], start), record.get("tokensBefore"))
            case _:
                builder.title = label(record, "name") or builder.title
                builder.skip_record(message, "role")


def is_openhands(record: Json) -> bool:
    return "source" in record and bool(record.keys() & {"action", "observation", "llm_message"})


def read_openhands(records: list[Json], builder: Builder) -> None:
    """Read a list of events: those of version 0, or the SDK's, which have a `kind`."""
    records = last_branch(records, "parent_id", builder)
    # The SDK keeps its counts in base_state.json, by the id of each reply.
    models = [one for r in records for one in dig(r, "stats", "usage_to_metrics").values()]
    counts = [as_dict(one) for m in models for one in as_list(as_dict(m).get("token_usages"))]
    usages = {label(count, "response_id"): count for count in counts}
    for place, event in enumerate(records):
        stamp = {"role": "user", "id": event.get("id", place), "time": event.get("timestamp")}
        args = dig(event, "args") or event
        about = dig(event, "tool_call_metadata") or event
        response = dig(about, "model_response")
        reply = label(response, "id") or label(event, "llm_response_id")
        call_id = label(about, "tool_call_id") or label(event, "cause") or str(stamp["id"])
        is_agents = event.get("source") == "agent"
        match event:
            case {"action": "system"} | {"kind": "SystemPromptEvent"}:
                builder.add(stamp, role="system", content=first(args, "content", "system_prompt"))
                if context := event.get("dynamic_context"):
                    builder.add(stamp, role="system", content=context)
                builder.tools = args.get("tools")
            case {"action": "message"} | {"llm_message": dict()}:
                if added := event.get("extended_content"):  # Skills that the message called up.
                    builder.add(stamp, content=added, loaded="harness")
                said = first(dig(event, "llm_message") or args, "content")
                said = words(said) if is_agents else said  # An empty reply was still a call.
                role = "assistant" if is_agents else "user"
                is_said = is_agents or event.get("source") == "user"
                builder.add(stamp, role=role, content=said, loaded=None if is_said else "harness")
                builder.skip("pictures", count=len(as_list(args.get("image_urls"))))
            case {"action": "condensation"} | {"kind": "Condensation"}:
                ids = [one.get("id", n) for n, one in enumerate(records[:place])]
                after = from_id(ids, args.get("forgotten_events_end_id"))[1:]
                start = from_id(ids, args.get("forgotten_events_start_id"))
                gone = as_list(args.get("forgotten_event_ids")) or start[: len(start) - len(after)]
                builder.compact(args.get("summary"), set(map(str, ids)) - set(map(str, gone)))
            # A call that the SDK could not run has no action.
            case {"action": action} | {"tool_call": action} if (
                is_agents and action not in BOOKKEEPING
            ):
                call = _as_written(call_id, event, response) or {"name": action, "args": args}
                stamp |= {"role": "assistant", "content": args.get("thought") or None}
                stamp |= wire.only(event, "reasoning_content")
                builder.add(stamp, toolCalls=call | {"id": call_id}, reply=reply)
            case {"rejection_reason": reason}:
                builder.add(stamp, role="tool", toolCallId=call_id, content="Action rejected:")
                is_said = event.get("rejection_source", "user") == "user"
                builder.add(stamp, content=reason, loaded=None if is_said else "harness")
            case {"observation": "recall", "extras": extras}:
                builder.add(stamp, content=as_text(extras), loaded="harness")
            case {"observation": found} | {"error": found} if found not in BOOKKEEPING:
                content = first(as_dict(found) or event, "content", "output", "error")
                content = found if content is None else content
                builder.add(stamp, role="tool", toolCallId=call_id, content=content, unasked=True)
            case _ if "stats" not in event:
                builder.skip_record(event, "action", "observation", "kind")
        if is_agents and (usage := response.get("usage") or usages.get(reply)):
            builder.measure(usage, label(response or as_dict(usage), "model"))


def _as_written(call_id: str, event: Json, response: Json) -> Json:
    """Return a call as the model wrote it. An event's own `args` are OpenHands' translation."""
    choices = as_list(response.get("choices"))
    calls = [one for choice in choices for one in as_list(dig(choice, "message").get("tool_calls"))]
    written = (one for one in calls if as_dict(one).get("id") == call_id)
    return next(written, dig(event, "tool_call"))
