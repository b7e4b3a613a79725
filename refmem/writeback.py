"""Between an agent and its long-term memory: what is written back, and what is loaded."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future

from refmem import gate
from refmem.drafts import citation
from refmem.language import content_words, is_one_off, sentences
from refmem.longterm import LongTermMemory
from refmem.messages import Message
from refmem.protocols import Model
from refmem.records import Decision
from refmem.retrieval.search import Hit
from refmem.revision import repeats

NOTES, TURNS = 12, 3  # The most that are offered to one window. The budget has the last word.
KIND_OF = {"a rule": "procedural", "a finding": "semantic", "a failed attempt": "episodic"}
TASK = """List what will matter in later sessions: rules, preferences, decisions with their reasons,
findings and failed attempts. Write each on a line of its own, as "turn N: the note"."""


def write_back(
    memory: LongTermMemory, log: list[Message], scope: str, session: str, model: Model | None
) -> list[Decision]:
    """Offer a session's candidates to the gate, each citing its turn, and archive the session."""
    found = [(message, text) for message in log for text in candidates(message)]
    found += _by_model(model, log) if model else []
    planted = [
        s for m in log if m.role == "tool" for s in sentences(m.text) if gate.planted(s, "tool")
    ]
    decisions = []
    for message, text in found:
        if not message.is_request and _second_hand(text, planted, memory, scope):
            continue
        kind = KIND_OF.get(gate.worth(text) or "", "semantic")
        source, time = citation(message, message["turn"], session), message["time"]
        decisions.append(
            memory.remember(text, source=source, scope=scope, kind=kind, session=session,
                            author=message.get("name"), origin=message.role, valid_from=time)
        )  # fmt: skip
    memory.archive(log, scope=scope, session=session)
    return decisions


def candidates(message: Message) -> Iterator[str]:
    """From a person, any statement. From the assistant, only what it decided, found or tried."""
    said = sentences(message.text) if message.is_request or message.role == "assistant" else []
    for before, sentence in zip(["", *said], said, strict=False):
        if message.is_request:
            wanted = message.pinned or (content_words(sentence) and not is_one_off(sentence))
        else:
            wanted = gate.worth(sentence) in ("a decision", "a finding", "a failed attempt")
        if wanted:  # "It belongs to Dana" needs the sentence before it.
            leans = re.match(r"(it|that|this|they|he|she|because)\b", sentence, re.IGNORECASE)
            yield f"{before} {sentence}".strip() if leans else sentence


def load(
    memory: LongTermMemory, request: str, scopes: list[str], floor: float, seconds: float
) -> list[Message]:
    """The memories that suit a request, as messages. Raises TimeoutError if they are late."""
    found: Future[list[Message]] = Future()

    def search() -> None:
        try:
            found.set_result(_recalled(memory, request, scopes, floor))
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=search, daemon=True).start()
    return found.result(seconds)


def _recalled(
    memory: LongTermMemory, request: str, scopes: list[str], floor: float
) -> list[Message]:
    """Notes, and a few of the user's own turns. What a tool or the assistant said is no guidance."""
    notes = memory.recall(request, scope=scopes, k=NOTES, min_relevance=floor, archived=False)
    turns = memory.recall(
        request, scope=scopes, k=TURNS, min_relevance=2 * floor, archived=True, origin="user"
    )
    cited = {
        (hit.memory.session or turn.memory.session, hit.source) for hit in notes for turn in turns
    }
    turns = [
        t for t in turns if (t.memory.session, t.source) not in cited and not t.text.endswith("?")
    ]
    hits = sorted(
        notes + turns, key=lambda hit: -hit.relevance * (0.7 if hit.memory.archived else 1)
    )
    return [_as_message(hit, rank) for rank, hit in enumerate(hits)][::-1]  # The best goes last.


def _as_message(hit: Hit, rank: int) -> Message:
    memory = hit.memory
    if memory.archived or memory.origin != "user" or memory.kind == "episodic":
        text = f"On {memory.valid_from:%Y-%m-%d}, {memory.author} said: “{hit.passage}”"
    else:
        text = f"From memory: {hit.passage}"
    text += " (Its source file has changed since. Check it.)" if memory.stale else ""
    reason = f"recalled: memory {memory.id}, relevance {hit.relevance:.2f}"
    return Message(
        role="user",
        content=text,
        id=hit.source,
        loaded="memory",
        rank=rank,
        reason=reason,
        memory=memory.id,
        relevance=hit.relevance,
    )


def _second_hand(text: str, planted: list[str], memory: LongTermMemory, scope: str) -> bool:
    """The assistant may only be repeating a planted order, or a memory that it was shown."""
    known = [hit.text for hit in memory.recall(text, scope=scope, k=3, archived=False)]
    return any(repeats(text, order, 0.5) for order in planted) or any(
        repeats(k, text, 0.8) for k in known
    )


def _by_model(model: Model, log: list[Message]) -> Iterator[tuple[Message, str]]:
    """A model's notes count only if they cite a turn that it was shown, and draw on that turn."""
    spoken = [m for m in log if m.text and (m.is_request or m.role == "assistant")]
    for start in range(0, len(spoken), 30):
        shown = {str(m["turn"]): m for m in spoken[start : start + 30]}
        transcript = "\n".join(f"turn {n}, {m.role}: {m.text[:600]}" for n, m in shown.items())
        reply = model.reply(
            [Message(role="user", content=f"{transcript}\n\n{TASK}")], max_tokens=400
        )
        for turn, text in re.findall(r"(?im)^\W*turn (\d+)\W+(.+)", reply.text):
            if turn in shown and repeats(shown[turn].text, text, 0.25):
                yield shown[turn], text
