"""From a finished session into long-term memory: what is offered to the gate."""

import re
from collections.abc import Iterator

from refmem import cues, gate
from refmem.drafts import citation
from refmem.language import content_words, is_one_off, sentences
from refmem.longterm import LongTermMemory
from refmem.messages import Message
from refmem.protocols import Model
from refmem.records import Decision
from refmem.revision import repeats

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
        source, time = citation(message, message["turn"], session), message["time"]
        decisions.append(
            memory.remember(text, source=source, scope=scope, session=session,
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
            wanted = bool(cues.CONCLUSION.search(sentence))
        if wanted:  # "It belongs to Dana" needs the sentence before it.
            leans = re.match(r"(it|that|this|they|he|she|because)\b", sentence, re.IGNORECASE)
            yield f"{before} {sentence}".strip() if leans else sentence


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
