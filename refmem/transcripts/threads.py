"""Calls that each hold their whole prompt, joined into the conversations that they belong to.

A call goes on from an earlier one in either of two ways. Its prompt extends that call's. Or it has
that call's last message and answer, and what came before them was edited: the system prompt
changed, or older turns were dropped, perhaps for a summary.
"""

from dataclasses import dataclass, field

from refmem.support.wire import SYSTEM_ROLES, Json
from refmem.transcripts.builder import Builder
from refmem.transcripts.loose import as_dict, as_list, label, words

MODEL = ("assistant", "model")
MOST_EDITED = 2  # Messages. With more that are new, it is another conversation.


@dataclass
class Thread:
    """A conversation, and its latest call. The builder knows each message by one of `ids`."""

    builder: Builder = field(default_factory=Builder)
    prompt: list[Json] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    answer: Json | None = None
    last_id: int = 0

    def add(self, message: Json) -> int:
        self.last_id += 1
        self.builder.add(message, id=self.last_id)
        return self.last_id

    def is_extended_by(self, prompt: list[Json]) -> bool:
        start = prompt[: len(self.prompt)]
        is_asked_again = self.answer and len(prompt) == len(self.prompt)
        return not is_asked_again and list(map(_gist, start)) == list(map(_gist, self.prompt))

    def take_edit(self, start: list[Json], echo: Json) -> bool:
        """If `start` is an edit of the latest prompt and `echo` is its answer, record the edit."""
        if not self.answer or _said(echo) != _said(self.answer):
            return False
        # Match from the newest back, since an early "Yes" is not the one that was kept.
        ids = [0] * len(start)
        gists = list(map(_gist, self.prompt))
        for place in reversed(range(len(start))):
            if (gist := _gist(start[place])) in gists:
                found = len(gists) - 1 - gists[::-1].index(gist)
                ids[place] = self.ids[found]
                del gists[found:]
        new = [message for message, id in zip(start, ids, strict=True) if not id]
        if len(new) > MOST_EDITED or ids[-1] != self.ids[-1]:
            return False
        if set(self._turns()) - set(ids):
            self.builder.compact("\n\n".join(map(_said, new)), [*ids, self.last_id])
        else:
            self.builder.skip("changes to the start of a prompt, such as a new system prompt")
        self.ids = ids
        return True

    def _turns(self) -> list[int]:
        pairs = zip(self.prompt, self.ids, strict=True)
        return [id for message, id in pairs if id and message.get("role") not in SYSTEM_ROLES]


class Threads:
    def __init__(self) -> None:
        self.all: list[Thread] = []
        self._by_opening: dict[str, Thread] = {}  # By the first user message of the latest prompt,
        self._by_ending: dict[str, Thread] = {}  # and by its last message.

    def add(self, system: object, prompt: list[Json], answer: Json | None) -> Builder:
        """Add what is new in a call to its conversation, and return that one's builder."""
        opening = next((_gist(one) for one in prompt if one.get("role") == "user"), "")
        if not (thread := self._continued(prompt, opening)):
            self.all.append(thread := Thread())
            if system:
                thread.add({"role": "system", "content": system})
        new = prompt[len(thread.ids) :]
        # The last answer may come back as one message, as several, or not at all.
        while thread.answer and new and new[0].get("role") in MODEL:
            thread.ids.append(thread.last_id)
            del new[0]
        thread.ids += map(thread.add, new)
        thread.prompt = prompt
        thread.answer = answer
        if answer:
            thread.add(answer)
        self._by_opening[opening] = self._by_ending[_gist(prompt[-1])] = thread
        return thread.builder

    def _continued(self, prompt: list[Json], opening: str) -> Thread | None:
        thread = self._by_opening.get(opening)
        if thread and thread.is_extended_by(prompt):
            return thread
        is_models = [message.get("role") in MODEL for message in prompt]
        answers = [at for at in range(1, len(prompt)) if is_models[at] and not is_models[at - 1]]
        if not answers:
            return None
        start = prompt[: answers[-1]]
        thread = self._by_ending.get(_gist(start[-1]))
        return thread if thread and thread.take_edit(start, prompt[len(start)]) else None


def _gist(message: Json) -> str:
    """Return what stays the same when a message is sent again. Marks for the cache do not."""
    return str((message.get("role"), words(message.get("content")), message.get("parts")))


def _said(message: Json) -> str:
    parts = [as_dict(part) for part in as_list(message.get("parts"))]
    texts = [label(part, "content", "text") for part in parts if part.get("type", "text") == "text"]
    return words(message.get("content")) + "".join(texts)
