"""One call's input under a budget, and the ledger of what is in, what is out, and why.

Assembly only reads: it never changes a conversation, and it calls no model.

Left out: making old turns smaller, and finding anything outside the conversation.
"""

from bisect import insort_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from refmem import wire
from refmem.clipping import clip_results, clip_to_fit
from refmem.errors import RefmemError, require_count
from refmem.ledger import Entry, Status, source_of
from refmem.messages import (
    Message,
    Messages,
    as_messages,
    require_sendable,
    split_groups,
    unanswered,
)
from refmem.policies import POLICIES, Group, Policy, size, token_budget
from refmem.tokens import LOCAL, Counter, Encoding, Tools

NO_RESULT = "[No result was recorded for this call.]"


@dataclass(frozen=True)
class Context:
    """Everything that one model call will see. `exact` is False if `tokens` is an estimate."""

    messages: list[Message] = field(repr=False)
    tokens: int
    budget: int
    reserve: int
    exact: bool
    tools: Tools = field(repr=False)
    encoding: Encoding
    _explain: Callable[[], Iterable[Entry]] = field(repr=False, compare=False)
    notices: tuple[str, ...] = ()  # What went wrong on the way, without stopping the call.

    @cached_property
    def ledger(self) -> list[Entry]:
        """An entry for each candidate, in order. It is worked out when first read."""
        return list(self._explain())

    def to_openai(self) -> list[wire.Json]:
        """The `messages` of a chat completion, ready to send."""
        require_sendable(self.messages)
        return wire.to_openai(self.messages)

    def to_anthropic(self) -> wire.Json:
        """The `system` and `messages` of an Anthropic request, ready to send."""
        require_sendable(self.messages)
        return wire.to_anthropic(self.messages)


def assemble(
    messages: Messages,
    budget: int,
    *,
    tools: Tools = None,
    reserve: int = 0,
    policy: Policy | str = token_budget,
    encoding: Encoding = LOCAL,
) -> Context:
    """Choose what the model sees, so that it fits `budget` with `reserve` left for the reply."""
    require_count("budget", budget, least=1)
    require_count("reserve", reserve)
    counter = Counter(encoding)
    window = _Window(as_messages(messages), counter, budget, reserve + counter.overhead(tools))
    window.keep_what_must_stay()
    window.keep_what_was_loaded(share=0.5)
    window.keep_what_is_chosen(policy)
    window.keep_what_was_loaded(share=1)
    sent = [m for group in window.groups if group in window.kept for m in window.sent(group)]
    tokens, exact = budget - reserve - window.room, counter.is_exact(sent, tools)
    return Context(sent, tokens, budget, reserve, exact, tools, encoding, window.explain)


class _Window:
    """The window while it fills: what has been let in and why, and the room that is left."""

    def __init__(self, messages: list[Message], counter: Counter, budget: int, taken: int) -> None:
        self.counter, self.budget, self.room = counter, budget, budget - taken
        self.groups = [Group(group, counter) for group in split_groups(messages)]
        self.kept: dict[Group, str] = {}
        self.clipped: dict[Group, Group] = {}
        self.added: set[int] = set()
        self.policy_name = ""
        self.loaded: dict[
            str, list[Group]
        ] = {}  # By kind. In each, the lowest rank, then the newest.
        for group in self.groups:
            if "loaded" in group.messages[0]:
                alike = self.loaded.setdefault(group.messages[0]["loaded"], [])
                insort_left(alike, group, key=lambda group: group.messages[0].get("rank", 0))
            elif "tool_calls" in group.messages[-1] or len(group.messages) > 1:
                self._answer_abandoned_calls(group)

    def keep_what_must_stay(self) -> None:
        """The system prompt, the pins, the newest turn, and the request that it works on."""
        for group in self.groups:
            for message in group.messages:
                if message["role"] in wire.SYSTEM_ROLES:
                    self._keep(group, "the system prompt always stays")
                elif message.get("pinned"):
                    self._keep(group, "pinned")
        newest = next((g for g in reversed(self.groups) if "loaded" not in g.messages[0]), None)
        if newest and newest not in self.kept:
            self._keep_newest(newest)
        self._require_room(0)

    def keep_what_was_loaded(self, share: float) -> None:
        """Summaries, notes and memories. Each kind may take a share of the room that is left."""
        for groups in self.loaded.values():
            allowed = self.room * share
            for group in groups:
                message = group.messages[0]
                if group not in self.kept and group.tokens <= allowed and "withheld" not in message:
                    self._keep(group, message.get("reason", f"loaded: {message['loaded']}"))
                    allowed -= group.tokens

    def keep_what_is_chosen(self, policy: Policy | str) -> None:
        """Offer the rest to the policy, and hold it to the budget."""
        choose = POLICIES.get(policy) if isinstance(policy, str) else policy
        if not callable(choose):
            raise RefmemError(f"policy is {policy!r}. Give a function or one of {list(POLICIES)}.")
        name = self.policy_name = getattr(getattr(choose, "func", choose), "__name__", "the policy")
        offered = [g for g in self.groups if g not in self.kept and _is_turn(g)]
        room = self.room
        for group in _checked(choose(list(offered), room), offered, name):
            self._keep(group, f"chosen by {name}")
        if self.room < 0:
            raise RefmemError(
                f"The policy {name} chose {room - self.room} tokens and had room for {room}. "
                "Make it stop before the room runs out."
            )

    def sent(self, group: Group) -> list[Message]:
        return self.clipped.get(group, group).messages

    def explain(self) -> Iterator[Entry]:
        reasons, number = {**self._reasons_for_dropping(), **self.kept}, 0
        for group in self.groups:
            for message, sent in zip(group.messages, self.sent(group), strict=True):
                status: Status = "kept" if group in self.kept else "dropped"
                reason, tokens = reasons[group], self.counter.message(sent)
                if sent is not message:
                    status, reason = "clipped", f"cut from {self.counter.message(message)} tokens"
                if id(message) in self.added:
                    yield Entry("refmem", status, "answers an abandoned call", tokens, sent)
                else:
                    yield Entry(
                        source_of(message, number := number + 1), status, reason, tokens, sent
                    )

    def _keep(self, group: Group, reason: str) -> None:
        if _is_orphan(group):
            require_sendable(group.messages)
        if group not in self.kept:
            self.kept[group] = reason
            self.room -= self.clipped.get(group, group).tokens

    def _keep_newest(self, newest: Group) -> None:
        least = min(newest.tokens, clip_results(newest, 0).tokens)
        self._require_room(least)
        # In the middle of a tool loop, the request matters more than the end of a long result.
        request = next((g for g in reversed(self.groups) if g.messages[0].is_request), newest)
        in_tool_loop = newest.messages[-1].role == "tool" or newest.messages[-1].calls
        if in_tool_loop and request is not newest and request.tokens + least <= self.room:
            self._keep(request, "the request being worked on")
        if newest.tokens > self.room:
            self.clipped[newest] = clip_to_fit(newest, self.room)
        self._keep(newest, "the newest turn always stays")

    def _require_room(self, newest: int) -> None:
        if newest > self.room:
            pins = size(group for group, reason in self.kept.items() if reason == "pinned")
            system, needed = size(self.kept) - pins, self.budget - self.room + newest
            raise RefmemError(
                f"The budget is {self.budget} tokens, but {needed} must stay: {system} of system "
                f"prompt, {pins} pinned, {newest} more for the newest turn, and "
                f"{needed - system - pins - newest} for tools and the reply. "
                "Raise the budget, or unpin or shorten something."
            )

    def _answer_abandoned_calls(self, group: Group) -> None:
        """Providers reject a call that the conversation moved on from, so say what happened."""
        for call_id in unanswered(group.messages) if group is not self.groups[-1] else ():
            group.messages.append(Message(role="tool", tool_call_id=call_id, content=NO_RESULT))
            self.added.add(id(group.messages[-1]))

    def _reasons_for_dropping(self) -> dict[Group, str]:
        reasons, needed = {}, self.budget - self.room
        for group in reversed(self.groups):
            if _is_orphan(group):
                reasons[group] = "answers no call, so providers would reject it"
            elif "withheld" in group.messages[0]:
                reasons[group] = group.messages[0]["withheld"]
            elif group not in self.kept and not _is_turn(group):
                reasons[group] = f"no room: it takes {group.tokens} tokens, with {self.room} free"
            elif group not in self.kept:
                needed += group.tokens
                reasons[group] = f"no room: reaching back to here takes {needed} tokens"
                if needed <= self.budget:
                    reasons[group] = f"left out by {self.policy_name}, although it would fit"
        return reasons


def _checked(chosen: object, offered: list[Group], name: str) -> list[Group]:
    groups: list[Any] = list(chosen) if hasattr(chosen, "__iter__") else [None]
    if not all(isinstance(group, Group) for group in groups) or set(groups) - set(offered):
        raise RefmemError(f"The policy {name} must return a list of the groups that it was given.")
    return groups


def _is_turn(group: Group) -> bool:
    return "loaded" not in group.messages[0] and not _is_orphan(group)


def _is_orphan(group: Group) -> bool:
    return group.messages[0]["role"] == "tool"
