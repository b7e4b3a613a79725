"""The ledger: what became of each message that could have been in a window, and why."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from refmem.messages import Message

Status = Literal["kept", "clipped", "compacted", "dropped"]


@dataclass(frozen=True)
class Entry:
    """One line of the ledger. `tokens` is what the message costs as sent, or would have."""

    source: str
    status: Status
    reason: str
    tokens: int
    message: Message = field(repr=False)

    @property
    def sent(self) -> bool:
        return self.status in ("kept", "clipped")


def source_of(message: Message, number: int) -> str:
    """A message's name in the ledger: its own id, or else its turn."""
    return (
        f"turn {message.get('turn', number)}" if message.get("id") is None else str(message["id"])
    )


def with_absent_turns(
    ledger: list[Entry], log: list[Message], count: Callable[[Message], int]
) -> list[Entry]:
    """The ledger of a compacted view, with an entry too for each turn that the view lacks."""
    stand_ins = {turn: e.source for e in ledger for turn in e.message.get("stands_for", [])}
    present = {e.message.get("turn") for e in ledger if "stands_for" not in e.message}
    absent = [message for message in reversed(log) if message["turn"] not in present]

    def explain(message: Message) -> Entry:
        source, stand_in = source_of(message, 0), stand_ins.get(message["turn"])
        if stand_in:
            return Entry(source, "compacted", f"see the {stand_in}", count(message), message)
        return Entry(
            source, "dropped", "out of view, but still in the log", count(message), message
        )

    whole = []
    for entry in ledger:
        while absent and absent[-1]["turn"] < entry.message.get("turn", 0):
            whole.append(explain(absent.pop()))
        whole.append(entry)
    return whole + [explain(message) for message in reversed(absent)]
