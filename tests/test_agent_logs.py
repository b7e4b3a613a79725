"""What coding agents and tracers write at a compaction, a resume, a refusal or a failure."""

import json

import pytest

from refmem import read_transcripts, xray
from tests.test_transcripts import PAIR, lines, parse, records, said, span, texts, zipped

HEADER = {"sessionId": "s", "projectHash": "h"}


def gemini_turn(id, text, window=None):
    reply = {"id": f"{id}!", "type": "gemini", "content": [{"text": f"About {text}"}]}
    reply |= {"tokens": {"input": window}} if window else {}
    return [{"id": id, "type": "user", "content": [{"text": text}]}, reply]


def gemini_summary(id):
    thanks = "Got it. Thanks for the additional context!"
    return [
        {"id": id, "type": "user", "content": [{"text": "<state_snapshot>Tea</state_snapshot>"}]},
        {"id": f"{id}!", "type": "gemini", "content": [{"text": thanks}]},
    ]


@pytest.mark.parametrize("as_patch", [True, False])
def test_gemini_copies_the_turns_that_a_compaction_keeps(as_patch):
    def compaction(new, old):
        if as_patch:
            return [*new, {"$patch": {"removeIds": [id + end for id in old for end in ("", "!")]}}]
        return [{"$set": {"messages": new}}]

    log = [HEADER, *gemini_turn("a", "tea", 100), *gemini_turn("b", "cake", 200)]
    log += compaction(gemini_summary("s") + gemini_turn("B", "cake"), "ab")
    log += gemini_turn("c", "bread", 150)
    log += compaction(gemini_summary("t") + gemini_turn("C", "bread"), "sBc")
    [transcript] = parse(lines(log))
    assert said(transcript) == ["tea", "cake", "bread"] and not transcript.skipped
    assert [one.window for one in transcript.usage.values()] == [100, 200, 150]
    assert transcript.dropped == {4: [0, 1], 8: [2, 3, 4, 5]}
    assert sum(message.role == "assistant" for message in transcript.messages) == 3


def test_gemini_may_rewind_to_a_turn_that_a_compaction_kept():
    log = [HEADER, *gemini_turn("a", "tea"), *gemini_turn("b", "cake"), *gemini_summary("s")]
    log += [*gemini_turn("B", "cake"), {"$patch": {"removeIds": ["a", "a!", "b", "b!"]}}]
    [transcript] = parse(lines([*log, {"$rewindTo": "B"}]))
    assert said(transcript) == ["tea"] and transcript.compactions == [2]


def test_gemini_gives_each_parallel_call_every_result_after_a_resume():
    results = [{"functionResponse": {"id": id, "response": {"output": id}}} for id in "xy"]
    calls = [{"id": id, "name": "ls", "result": results} for id in "xy"]
    reply = {"id": "g", "type": "gemini", "content": "", "toolCalls": calls}
    [transcript] = parse(lines([HEADER, reply, {"id": "u", "type": "user", "content": results}]))
    assert texts(transcript) == ["", "x", "y"] and not transcript.skipped


@pytest.mark.parametrize("is_logged", [True, False])
def test_the_call_that_writes_codexs_summary_is_not_a_reply(is_logged):
    def count(size):
        info = {"last_token_usage": {"input_tokens": size}}
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    ask, reply = ({"type": "response_item", "payload": message} for message in PAIR)
    summary = [reply | {"metadata": {"compaction_output": True}}] * is_logged
    compacted = {"type": "compacted", "payload": {"message": "So far"}}
    [transcript] = parse(lines([ask, reply, count(90), *summary, count(60), compacted]))
    assert texts(transcript) == ["Hi", "Hello", "So far"] and transcript.usage[1].window == 90


def test_pi_logs_its_system_prompt_its_tools_and_attached_files():
    sections = {"preamble": "Be brief.", "gone": None}
    system = {"role": "system", "content": "", "sections": sections, "toolsAdded": [{"name": "ls"}]}
    ask = {"role": "user", "content": '<file name="/a/notes.txt">\nNever guess.\n</file>\nRead it'}
    entries = [{"type": "message", "message": message} for message in (system, ask)]
    [transcript] = parse(lines([records("pi")[0], *entries]))
    assert texts(transcript)[0] == "Be brief." and transcript.tools == [{"name": "ls"}]
    assert said(transcript) == ["Read it"]


def event(source, text, **fields):
    return {"source": source, "llm_message": {"content": [{"text": text}]}, **fields}


def test_openhands_keeps_an_invalid_call_and_the_users_reason_for_a_refusal():
    def call(id, **fields):
        return {"source": "agent", "tool_call_id": id, "tool_call": {"name": "rm"}, **fields}

    events = [
        event("user", "Tidy up."),
        call("x"),
        {"source": "agent", "tool_call_id": "x", "error": "No such tool"},
        call("y", action={}),
        {"source": "environment", "tool_call_id": "y", "rejection_reason": "Never delete."},
    ]
    [transcript] = parse(events)
    assert [message.get("tool_call_id") for message in transcript.messages][2::2] == ["x", "y"]
    assert said(transcript) == ["Tidy up.", "Never delete."] and not transcript.skipped


def test_openhands_may_leave_a_branch():
    events = [event("user", "Hi", id="a")]
    events += [event("user", text, id=text, parent_id="a") for text in ("Left", "Live")]
    [transcript] = parse(events)
    assert said(transcript) == ["Hi", "Live"] and transcript.skipped[0].endswith("rewind: 1")


@pytest.mark.parametrize("given", ["talk", "talk/events", "talk/base_state.json", "talk.zip"])
def test_an_openhands_folder_is_one_conversation_with_its_counts(tmp_path, given):
    counts = [{"response_id": n, "prompt_tokens": n, "cache_read_tokens": 1} for n in (9, 11)]
    state = {"stats": {"usage_to_metrics": {"agent": {"token_usages": counts}}}}
    files = {"talk/base_state.json": json.dumps(state)}
    for n in range(12):
        one = event("agent", "", llm_response_id=n) if n % 2 else event("user", str(n))
        files[f"talk/events/{n}.json"] = json.dumps(one)
    (tmp_path / "talk/events").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "talk.zip").write_bytes(zipped(files))
    [transcript] = read_transcripts(tmp_path / given)
    assert said(transcript) == ["0", "2", "4", "6", "8", "10"]
    assert {at: one[:2] for at, one in transcript.usage.items()} == {9: (9, 1), 11: (11, 1)}


def test_aider_speaks_after_a_failed_edit_a_shell_command_and_an_architect():
    [transcript] = parse(
        "# aider chat started at 2024-03-01\n\n#### Add y.  \n\nSet y to 2.\n\n"
        "> Tokens: 9k sent, 20 received.  \n\n#### Set y to 2.  \n\nEditing.\n\n"
        "> Tokens: 9k sent, 20 received.  \n> # 1 block failed to match!\n\nMatch it exactly.  \n\n"
        "Sorry.\n\n> Tokens: 9k sent, 20 received.  \n\n#### !echo Never use spaces.  \n"
    )
    replies = [message.text for message in transcript.messages if message.role == "assistant"]
    assert replies == ["Set y to 2.", "Editing.", "Sorry."] and said(transcript) == ["Add y."]


def test_a_spans_messages_may_be_log_records_of_their_own():
    def logged(name, body):
        attributes = {"gen_ai.system": "openai"}
        return {"span_id": "0xa1", "event_name": name, "body": body, "attributes": attributes}

    call = {"id": "t", "function": {"name": "ls", "arguments": "{}"}}
    log = [
        logged("gen_ai.user.message", {"content": "Hi"}),
        logged("gen_ai.assistant.message", {"tool_calls": [call]}),
        logged("gen_ai.tool.message", {"id": "t", "content": "a.txt"}),
        logged("gen_ai.choice", {"index": 0, "message": {"content": "One file."}}),
        {"context": {"span_id": "0xa1"}, "attributes": {"gen_ai.usage.input_tokens": 50}},
    ]
    [transcript] = parse(lines(log))
    assert texts(transcript) == ["Hi", "", "a.txt", "One file."] and not transcript.skipped
    assert transcript.usage[3].window == 50


def test_a_call_that_is_both_a_span_and_a_log_record_is_read_once():
    ask, reply = PAIR
    first, second = (span(prompt, reply) | {"spanId": "a1"} for prompt in ([ask], [*PAIR, ask]))
    [transcript] = parse(lines([first, first, second]))
    assert texts(transcript) == ["Hi", "Hello"] * 2


def test_an_older_gemini_marks_a_compaction_with_an_empty_notice():
    notice = {"id": "i", "type": "info", "content": ""}
    log = [HEADER, *gemini_turn("a", "tea"), notice, *gemini_turn("b", "cake")]
    assert parse(lines(log))[0].compactions == [2]


def test_a_window_that_shrinks_beside_a_large_system_prompt_is_found():
    log = [HEADER, *gemini_turn("a", "tea", 9000), *gemini_turn("b", "cake " * 3000, 12_000)]
    findings = xray(parse(lines([*log, *gemini_turn("c", "bread", 9500)]))).findings
    assert findings[0].title.startswith("The window shrank") and findings[0].turn == 6


def test_codex_says_when_its_start_is_in_another_file():
    meta = {"type": "session_meta", "payload": {"history_base": {"thread_id": "t"}}}
    [transcript] = parse(lines([meta, {"type": "response_item", "payload": PAIR[0]}]))
    assert "another rollout" in transcript.skipped[0]


@pytest.mark.parametrize(("loaded", "fate"), [("Never push to main.", "verbatim"), ("Hi.", "lost")])
def test_claude_code_logs_its_prompt_its_tools_and_the_files_that_it_loads_again(loaded, fate):
    def turn(role, text, **fields):
        return {"type": role, "message": {"role": role, "content": text}, **fields}

    log = [
        turn("user", "Never push to main."),
        {"type": "api-request-shape", "shape": {"system": "Be brief.", "tools": [{"name": "ls"}]}},
        turn("assistant", "Very well."),
        turn("user", "The parser was mended.", isCompactSummary=True),
        {"type": "attachment", "attachment": {}, "rendered": [{"content": loaded}]},
        turn("assistant", "Done."),
    ]
    [transcript] = parse(lines(log))
    assert texts(transcript)[0] == "Be brief." and transcript.tools == [{"name": "ls"}]
    assert said(transcript) == ["Never push to main."] and not transcript.skipped
    assert xray(transcript).compactions[0].constraints[0].fate == fate


RULE = "You must not touch the production database."


def traced(edit, asks=(RULE, "Yes", "Which port?", "Yes", "And the host?")):
    """Trace a chat in which `edit` makes each prompt from the history."""
    history, spans = [], []
    for number, ask in enumerate(asks):
        history.append({"role": "user", "content": ask})
        answer = {"role": "assistant", "content": f"Answer {number}"}
        spans.append(span(edit(history), answer))
        spans[-1]["attributes"]["gen_ai.usage.input_tokens"] = 100 + number
        history.append(answer)
    return spans


def system(text):
    return {"role": "system", "content": text}


def test_a_traced_history_that_is_trimmed_is_one_conversation_that_loses_its_rule():
    [transcript] = parse(lines(traced(lambda history: [system("Be brief."), *history[-5:]])))
    assert said(transcript) == [RULE, "Yes", "Which port?", "Yes", "And the host?"]
    assert transcript.dropped == {7: [1, 2], 9: [3, 4]} and not transcript.skipped
    assert [usage.window for usage in transcript.usage.values()] == [100, 101, 102, 103, 104]
    finding = xray(transcript).findings[0]
    assert finding.turn == 8 and finding.evidence.endswith(f"“{RULE}” That turn was dropped.")


def test_of_many_trims_the_report_lists_the_one_that_lost_the_rule():
    asks = [f"What is {number} squared?" for number in range(20)]
    asks[15] = RULE
    report = xray(parse(lines(traced(lambda history: history[-3:], asks))))
    assert len(report.compactions) == 18 and report.findings[0].title == "Compaction lost your rule"
    assert "✗ lost" in report.to_text() and "And 10 more" in report.to_text()


def test_a_traced_history_that_keeps_its_head_keeps_its_rule():
    [transcript] = parse(lines(traced(lambda history: history[:1] + history[1:][-3:])))
    assert transcript.dropped == {4: [1], 6: [2, 3], 8: [4, 5]}
    assert [one.constraints[0].fate for one in xray(transcript).compactions] == ["kept"] * 3


@pytest.mark.parametrize("role", ["user", "system"])
def test_a_summary_in_a_traced_prompt_is_not_the_users_speech(role):
    summary = {"role": role, "content": f"So far: {RULE}"}
    spans = traced(lambda history: [summary, *history[4:]] if len(history) > 5 else history)
    [transcript] = parse(lines(spans))
    assert transcript.dropped == {6: [0, 1, 2, 3]} and len(said(transcript)) == 5
    assert xray(transcript).compactions[0].constraints[0].fate == "verbatim"


def test_a_traced_system_prompt_may_change_at_every_call():
    [transcript] = parse(lines(traced(lambda past: [system(f"It is {len(past)} pm."), *past])))
    assert len(transcript.messages) == 11 and len(transcript.usage) == 5
    assert not transcript.compactions and transcript.skipped[0].endswith("system prompt: 4")


def test_traced_conversations_that_share_some_turns_stay_apart():
    one = traced(lambda history: history[-3:], ["Tea?", "Milk?", "Sugar?"])
    other = traced(list, ["Cake?", "Milk?", "Sugar?"])
    mixed = [call for pair in zip(other, one, strict=True) for call in pair]
    assert [said(transcript)[0] for transcript in parse(lines(mixed))] == ["Cake?", "Tea?"]
    assert [len(transcript.messages) for transcript in parse(lines(mixed))] == [6, 6]
