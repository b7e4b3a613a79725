"""From long-term memory into a window: which memories are offered, and in what words.

Left out: the budget. These are only candidates, and `assemble` decides which of them fit.
"""

import threading
from concurrent.futures import Future

from refmem.longterm import LongTermMemory
from refmem.messages import Message
from refmem.retrieval.search import Hit

MOST, MOST_TURNS = 30, 3
PERSONAL = 0.25  # The most that being a preference adds to a note's relevance.
STANDING = 0.15  # A note that is this likely to be a preference need not reach the floor.


def load(
    memory: LongTermMemory, request: str, scopes: list[str], floor: float, seconds: float
) -> list[Message]:
    """The memories that suit a request, the best three last. TimeoutError means they are late."""
    found: Future[list[Hit]] = Future()

    def search() -> None:
        try:
            found.set_result(choose(memory, request, scopes, floor))
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=search, daemon=True).start()
    messages = [as_message(hit, rank) for rank, hit in enumerate(found.result(seconds))]
    # If two of the best disagree, the newer should be the nearer to the request.
    return messages[:2:-1] + sorted(messages[:3], key=lambda message: message["time"])


def choose(memory: LongTermMemory, request: str, scopes: list[str], floor: float) -> list[Hit]:
    """Notes, and a few of the user's own turns. A tool's or the assistant's are no guidance.

    "I can't swim" bears on "Plan my holiday" in a way that no embedding sees, so a preference
    need not reach the floor.
    """
    notes = memory.recall(request, scope=scopes, k=200, archived=False)
    notes = [hit for hit in notes if hit.relevance >= floor or _is_standing(hit)]
    turns = memory.recall(
        request, scope=scopes, k=MOST_TURNS, min_relevance=2 * floor, archived=True, origin="user"
    )
    turns = [turn for turn in turns if not turn.text.endswith("?") and not _is_noted(turn, notes)]
    return sorted(notes + turns, key=_priority, reverse=True)[:MOST]


def as_message(hit: Hit, rank: int) -> Message:
    """A user's note is guidance. Anything else is evidence, with its date and its author."""
    memory = hit.memory
    if memory.archived or memory.origin != "user" or memory.kind == "episodic":
        text = f"On {memory.valid_from:%Y-%m-%d}, {memory.author} said: “{hit.passage}”"
    else:
        text = f"From memory: {hit.passage}"
    text += " (Its source file has changed since. Check it.)" if (stale := memory.stale) else ""
    kind = "turn" if memory.archived else memory.category
    reason = f"recalled: memory {memory.id} ({kind}), relevance {hit.relevance:.2f}"
    reason += ", and about the user" if _is_standing(hit) else ""
    facts = {"relevance": hit.relevance, "standing": _is_standing(hit), "stale": stale}
    message = Message(facts, role="user", content=text, id=hit.source, time=memory.valid_from)
    return Message(message, loaded="memory", rank=rank, reason=reason)


def _priority(hit: Hit) -> float:
    if hit.memory.archived:
        return 0.7 * hit.relevance
    return hit.relevance + PERSONAL * hit.memory.personal


def _is_standing(hit: Hit) -> bool:
    return hit.memory.personal >= STANDING


def _is_noted(turn: Hit, notes: list[Hit]) -> bool:
    return any(note.source == turn.source and note.text in turn.text for note in notes)
