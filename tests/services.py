"""A stand-in for OpenAI and Anthropic on loopback, written without refmem's help.

    with stand_in() as service:
        service.script(Reply(calls=[("look", {"path": "a.txt"})]), "Done.")
        ...  # Anything that uses either SDK, in this process or a child.
        assert service.requests[0]["model"] == "big"

An answer is a text, a Reply, a Raw, HANG, or a function from the request to one of those.
"""

import json
import math
import os
import threading
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from tests.providers import check_anthropic, check_openai

KEY = "sk-stand-in-0123456789abcdef"


@dataclass
class Reply:
    """A model's turn, sent in the shape of whichever API was asked."""

    text: str = ""
    calls: list = field(default_factory=list)  # Of (name, arguments).
    thinking: str = ""
    cut_off: bool = False
    tokens: list | None = None  # Of (token, {alternative: probability}), for OpenAI's logprobs.


@dataclass
class Raw:
    """Any HTTP answer. A body that is not a string is sent as JSON."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def failure(status, message, **headers):
    """An error that both SDKs can read, and retry without a pause."""
    body = {"type": "error", "error": {"type": "error", "message": message}}
    return Raw(status, body, {"retry-after-ms": "1", **headers})


RATE_LIMIT = failure(429, "Too many requests.")
EMPTY = Reply()
HANG = object()  # No answer until the server closes, so the client times out.


class StandIn(ThreadingHTTPServer):
    daemon_threads = False  # Closing waits for every handler.

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = KEY  # None lets anyone in, as a local server does.
        self.requests = []  # Every request's body, rejected ones included.
        self.unsupported = {}  # A parameter's name, and the failure that it earns.
        self.default = failure(400, "The stand-in's script has run out.")
        self.closing = threading.Event()
        self._script = deque()

    def script(self, *answers):
        """Queue an answer for each valid request. After them, `default` answers."""
        self._script += answers

    def answer(self, path, headers, request):
        self.requests.append(request)
        if path not in APIS:
            return failure(404, f"There is nothing at {path}.")
        check, shape = APIS[path]
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if self.key not in (None, key):
            return failure(401, f"Incorrect API key provided: {key}.")
        if rejection := self._rejection(check, request):
            return rejection
        answer = self._script.popleft() if self._script else self.default
        answer = answer(request) if callable(answer) else answer
        answer = Reply(answer) if isinstance(answer, str) else answer
        if isinstance(answer, Reply):
            return Raw(200, shape(answer, request, len(self.requests)))
        return answer

    def _rejection(self, check, request):
        try:
            assert request["model"] and request["messages"], "model and messages are required"
            check(request)
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            return failure(400, f"Invalid request: {error!r}")
        return next((no for name, no in self.unsupported.items() if name in request), None)


@contextmanager
def stand_in():
    """Run a StandIn, with both SDKs pointed at it and none of the user's own settings."""
    theirs = ("OPENAI_", "ANTHROPIC_", "REFMEM_TIMEOUT")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    with StandIn() as service:
        ours = {
            "OPENAI_BASE_URL": f"{service.url}/v1",
            "ANTHROPIC_BASE_URL": service.url,
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with mock.patch.dict(os.environ, {**kept, **ours}, clear=True):
                yield service
        finally:
            service.closing.set()
            service.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = self.server.answer(self.path.partition("?")[0], self.headers, request)
        if answer is HANG:
            self.server.closing.wait()
            return
        body = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        headers = {"content-type": "application/json", "content-length": len(body)}
        for name, value in {**headers, **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


# OpenAI


def _check_completion(request):
    check_openai([{k: v for k, v in m.items() if v is not None} for m in request["messages"]])
    assert request.get("tools") != [], "empty list of tools"
    assert "tools" in request or "tool_choice" not in request, "tool_choice needs tools"
    for tool in request.get("tools", []):
        assert tool["type"] == "function" and tool["function"]["name"], "bad tool"


def _completion(reply, request, number):
    message = {"role": "assistant", "content": reply.text or None, "refusal": None}
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{number}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    logprobs = None
    if reply.tokens and request.get("logprobs"):
        logprobs = {"content": [_logprobs(*token) for token in reply.tokens]}
    finish = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [
            {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish}
        ],
    }


def _logprobs(token, chances):
    top = [{"token": other, "logprob": math.log(chance)} for other, chance in chances.items()]
    return {"token": token, "logprob": math.log(chances.get(token, 1)), "top_logprobs": top}


# Anthropic


def _check_message(request):
    turns = []
    for message in request["messages"]:  # The service merges neighbours of one role.
        blocks = _blocks(message["content"])
        if turns and turns[-1]["role"] == message["role"]:
            turns[-1]["content"] += blocks
        else:
            turns.append({**message, "content": blocks})
    check_anthropic({"messages": turns})
    assert request["max_tokens"] >= 1, "max_tokens is required"
    assert turns[-1]["role"] == "user", "this model does not take assistant prefill"
    assert "tools" in request or "tool_choice" not in request, "tool_choice needs tools"
    for block in (block for turn in turns for block in turn["content"]):
        if block["type"] == "thinking":
            assert block["signature"] == _signature(block["thinking"]), "thinking was changed"
    for tool in request.get("tools", []):
        built_in = tool.get("type", "custom") not in ("custom", "function")
        assert tool["name"] and (built_in or tool["input_schema"]["type"] == "object"), "bad tool"


def _blocks(content):
    """A string is short for one text block, in a message and in a tool result."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [{**b, "content": _blocks(b["content"])} if b.get("content") else b for b in content]


def _signature(thinking):
    return thinking.encode().hex()


def _message(reply, request, number):
    thought = {"thinking": reply.thinking, "signature": _signature(reply.thinking)}
    blocks = [{"type": "thinking", **thought}] if reply.thinking else []
    blocks += [{"type": "text", "text": reply.text}] if reply.text else []
    for index, (name, arguments) in enumerate(reply.calls):
        use = {"id": f"toolu_{number}_{index}", "name": name, "input": arguments}
        blocks.append({"type": "tool_use", **use})
    stop = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": blocks,
        "stop_reason": stop,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


APIS = {
    "/v1/chat/completions": (_check_completion, _completion),
    "/v1/messages": (_check_message, _message),
}
