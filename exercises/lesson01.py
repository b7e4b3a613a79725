"""Lesson 01: build a request, and count it."""

import contextlib
from collections.abc import Iterator
from random import Random
from typing import Any
from unittest import mock

from refmem import Message, count_tokens
from refmem.lab.checker import Case, Exercise
from refmem.lab.scenario import small_talk
from refmem.messages import as_messages


def build_request(system: str, history: list[Message], question: str) -> list[Any]:
    """The messages for one call: the system prompt, everything so far, then the new question."""
    first = {"role": "system", "content": system}
    return [first, *history, {"role": "user", "content": question}]


def _requests(random: Random) -> Iterator[Case]:
    for exchanges in range(8):
        history = small_talk(exchanges, skip=random.randrange(60))
        yield random.choice(["Be brief.", "You are a coding agent."]), history, "What next?"


def _judge_request(result: Any, system: str, history: list[Message], question: str) -> str | None:
    said = [(message["role"], message["content"]) for message in result]
    earlier = [(message.role, message.text) for message in history]
    if said[:1] != [("system", system)]:
        return "The system prompt must come first, in every request. The model does not keep it."
    if said[-1] != ("user", question):
        return "The new question must come last, as a user message: the model continues from it."
    if earlier and said[1:-1] == [turn for turn in earlier if turn[0] == "user"]:
        return "The model does not remember its own replies either. Send those back too."
    if said[1:-1] != earlier:
        return "The model has no record of earlier calls. Send the whole history, in order."
    return None


def request_tokens(messages: list[Message]) -> int:
    """What a request costs: each message with its marks, and the opening of the reply."""
    each = [3 + count_tokens(f"{m['role']}\n{m['content']}") for m in messages]
    return sum(each) + 1 + count_tokens("assistant\n")


def _conversations(random: Random) -> Iterator[Case]:
    for length in range(1, 12):
        yield (small_talk(6, skip=random.randrange(60))[:length],)


def _judge_count(result: Any, messages: list[Message]) -> str | None:
    right = count_tokens(messages)
    words = sum(count_tokens(message.text) for message in messages)
    if result == right:
        return None
    if result == words:
        return "You counted only the words. The role and the marks round a message are tokens too."
    if result == right - count_tokens([]):
        return "Nearly. The request ends by opening the reply: one mark, then 'assistant\\n'."
    if result == right - 3 * len(messages):
        return "Each message also has a start mark, an end mark and a newline: 3 more tokens."
    return f"You counted {result + 0}, and the model reads {right}. Compare with render_prompt."


def _hands_over_the_list(function: Any) -> str | None:
    whole = mock.patch("refmem.tokens.as_messages", side_effect=as_messages)
    with whole as counted, contextlib.suppress(Exception):
        function(small_talk(1))
    return "That asks refmem for the answer. Count strings only." if counted.called else None


EXERCISES = [
    Exercise(
        build_request,
        _requests,
        _judge_request,
        hints=[
            'A message is a dict: {"role": "user", "content": "Hello"}.',
            "The list has three parts, and the middle one is the whole of `history`.",
            "[first, *history, last] builds a new list and leaves `history` alone.",
        ],
        mistakes=[
            lambda system, history, question: build_request(system, [], question),
            lambda system, history, question: build_request(system, history, question)[1:],
            lambda system, history, question: build_request(system, history[::2], question),
        ],
    ),
    Exercise(
        request_tokens,
        _conversations,
        _judge_count,
        hints=[
            "count_tokens(text) counts one string. Add up one count for each message.",
            "Between its marks, a message reads f\"{m['role']}\\n{m['content']}\". Add 3 to that.",
            'After the last message come one mark and the text "assistant\\n".',
        ],
        mistakes=[
            lambda messages: sum(count_tokens(m["content"]) for m in messages),
            lambda messages: request_tokens(messages) - 4,
            lambda messages: request_tokens(messages) - 3 * len(messages),
        ],
        shortcut=_hands_over_the_list,
    ),
]
