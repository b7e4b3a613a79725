"""What OpenAI and Anthropic reject, written without refmem's help."""

import json
import re


def check_openai(messages):
    json.dumps(messages, ensure_ascii=False).encode()
    waiting = []
    for message in messages:
        assert not {"id", "time", "pinned", "stands_for"} & set(message), "unknown field"
        assert message["role"] in ("system", "developer", "user", "assistant", "tool")
        assert message.get("tool_calls") != [] and message.get("content") != [], "empty list"
        assert message.get("content") is not None or message.get("tool_calls"), "no content"
        if message["role"] == "tool":
            assert message["tool_call_id"] in waiting, "a result answers no call"
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting, "a call was not answered"
            waiting = [call["id"] for call in message.get("tool_calls", [])]
    assert not waiting, "a call was not answered"


def check_anthropic(request):
    json.dumps(request, ensure_ascii=False).encode()
    assert request["messages"][0]["role"] == "user", "must start on a user message"
    seen, waiting, last = set(), [], None
    for message in request["messages"]:
        assert set(message) == {"role", "content"} and message["content"], "empty message"
        assert message["role"] in {"user", "assistant"} - {last}, "roles must alternate"
        blocks, last = message["content"], message["role"]
        answers = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        assert sorted(answers) == sorted(waiting), "calls and results do not match"
        assert all(block["type"] == "tool_result" for block in blocks[: len(answers)])
        inner = [part for block in blocks for part in block.get("content", [])]
        assert all(b["text"].strip() for b in blocks + inner if b["type"] == "text"), "empty text"
        uses = [block for block in blocks if block["type"] == "tool_use"]
        for use in uses:
            assert re.fullmatch(r"[a-zA-Z0-9_-]+", use["id"]) and use["id"] not in seen, "bad id"
            assert isinstance(use["input"], dict)
            seen.add(use["id"])
        waiting = [use["id"] for use in uses]
    assert not waiting, "a call was not answered"


def check_context(context):
    from refmem import count_tokens

    counted = count_tokens(context.messages, tools=context.tools, encoding=context.encoding)
    assert context.tokens == counted <= context.budget - context.reserve
    check_openai(context.to_openai())
    check_anthropic(context.to_anthropic())
