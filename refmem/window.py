"""The window while it fills: what has been let in and why, and the room that is left."""

from collections.abc import Iterator
from typing import Any

from refmem.clipping import clip_results, clip_to_fit
from refmem.errors import RefmemError
from refmem.ledger import Entry, Status, source_of
from refmem.messages import Message, require_sendable, split_groups, unanswered
from refmem.policies import POLICIES, Group, Policy, size
from refmem.tokens import Counter
from refmem.wire import SYSTEM_ROLES

NO_RESULT = "[No result was recorded for this call.]"


class Window:
    def __init__(self, messages: list[Message], counter: Counter, budget: int, taken: int) -> None:
        self.counter, self.budget, self.room = counter, budget, budget - taken
        self.groups = [Group(group, counter) for group in split_groups(messages)]
        self.kept: dict[Group, str] = {}  # With the reason for each.
        self.clipped: dict[Group, Group] = {}
        self.turns: list[Group] = []  # The groups that a policy may choose from.
        self.loaded: dict[str, list[Group]] = {}  # Summaries, notes and memories, by kind.
        self.policy_name = ""

    def keep_what_must_stay(self) -> None:
        """The system prompt, the pins and the newest turn. The rest is sorted on the way."""
        newest = next((g for g in reversed(self.groups) if "loaded" not in g.messages[0]), None)
        for group in self.groups:
            first = group.messages[0]
            several = len(group.messages) > 1 or "tool_calls" in first
            if several and group is not newest:
                _answer_abandoned_calls(group)
            if first["role"] in SYSTEM_ROLES:
                self._keep(group, "the system prompt always stays")
            elif first.get("pinned") or (several and any(m.pinned for m in group.messages)):
                self._keep(group, "pinned")
            elif "loaded" in first:
                self.loaded.setdefault(first["loaded"], []).insert(0, group)
            elif first["role"] != "tool":  # A group that opens on a result answers no call.
                self.turns.append(group)
        if newest and newest not in self.kept:
            self._keep_newest(newest)
        self._require_room(0)

    def keep_what_was_loaded(self, share: float) -> None:
        """Each kind may take a share of the room that is left: by rank, and then the newest."""
        for kind, groups in self.loaded.items():
            allowed = self.room * share
            for group in sorted(groups, key=lambda group: group.messages[0].get("rank", 0)):
                message = group.messages[0]
                if group not in self.kept and group.tokens <= allowed and "withheld" not in message:
                    self._keep(group, message.get("reason", f"loaded: {kind}"))
                    allowed -= group.tokens

    def keep_what_is_chosen(self, policy: Policy | str) -> None:
        """Offer the other turns to the policy, and hold it to the budget."""
        choose = POLICIES.get(policy) if isinstance(policy, str) else policy
        if not callable(choose):
            raise RefmemError(f"policy is {policy!r}. Give a function or one of {list(POLICIES)}.")
        name = self.policy_name = getattr(getattr(choose, "func", choose), "__name__", "the policy")
        offered, room = [group for group in self.turns if group not in self.kept], self.room
        for group in _checked(choose(list(offered), room), offered, name):
            self._keep(group, f"chosen by {name}")
        if self.room < 0:
            raise RefmemError(
                f"The policy {name} chose {room - self.room} tokens and had room for {room}. "
                "Make it stop before the room runs out."
            )

    def messages(self) -> list[Message]:
        kept = (group for group in self.groups if group in self.kept)
        return [message for group in kept for message in self.clipped.get(group, group).messages]

    def explain(self) -> Iterator[Entry]:
        reasons, number = self._reasons_for_dropping() | self.kept, 0
        for group in self.groups:
            as_sent = self.clipped.get(group, group)
            for message, sent in zip(group.messages, as_sent.messages, strict=True):
                status: Status = "kept" if group in self.kept else "dropped"
                reason = message.get("added") or reasons[group]
                tokens = as_sent.tokens if len(group.messages) == 1 else self.counter.message(sent)
                if sent is not message:
                    status, reason = "clipped", f"cut from {self.counter.message(message)} tokens"
                number += "added" not in message
                yield Entry(source_of(message, number), status, reason, tokens, sent)

    def _keep(self, group: Group, reason: str) -> None:
        if group.messages[0].role == "tool":
            require_sendable(group.messages)
        if group not in self.kept:
            self.kept[group] = reason
            self.room -= self.clipped.get(group, group).tokens

    def _keep_newest(self, newest: Group) -> None:
        least = clip_results(newest, 0).tokens
        self._require_room(least)
        # In the middle of a tool loop, the request matters more than the end of a long result.
        request = next((g for g in reversed(self.groups) if g.messages[0].is_request), None)
        in_tool_loop = any(message.calls for message in newest.messages)
        if in_tool_loop and request and request.tokens + least <= self.room:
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

    def _reasons_for_dropping(self) -> dict[Group, str]:
        reasons, needed = {}, self.budget - self.room
        for group in (group for group in reversed(self.groups) if group not in self.kept):
            first = group.messages[0]
            if first.role == "tool":
                reasons[group] = "answers no call, so providers would reject it"
            elif "loaded" in first:
                no_room = f"no room: it takes {group.tokens} tokens, with {self.room} free"
                reasons[group] = first.get("withheld", no_room)
            elif (needed := needed + group.tokens) > self.budget:
                reasons[group] = f"no room: reaching back to here takes {needed} tokens"
            else:
                reasons[group] = f"left out by {self.policy_name}, although it would fit"
        return reasons


def _answer_abandoned_calls(group: Group) -> None:
    """Providers reject a call that the conversation moved on from, so say what happened."""
    for call_id in unanswered(group.messages):
        answer = Message(role="tool", tool_call_id=call_id, content=NO_RESULT)
        group.messages.append(Message(answer, id="refmem", added="answers an abandoned call"))


def _checked(chosen: object, offered: list[Group], name: str) -> list[Group]:
    groups: list[Any] = list(chosen) if hasattr(chosen, "__iter__") else [None]
    if not all(isinstance(group, Group) for group in groups) or set(groups).difference(offered):
        raise RefmemError(f"The policy {name} must return a list of the groups that it was given.")
    return groups
