"""Is a preference, said once among other talk, in the next session's context?

    python -m benchmarks.preferences [dev | test] [FILLER.json]

The other talk is the course's own, or else from FILLER.json: a file of transcripts, or LoCoMo.
"""

import random
import sys
import tempfile
from statistics import mean
from typing import Any

import refmem
from benchmarks.common import Remembered, labelled
from notebooks.locomo import read_locomo
from refmem.lab.scenario import DATA, small_talk

TURNS, AT_ONCE = 300, 5


def filler(path: str | None) -> list[refmem.Message]:
    if path and "locomo" not in path:
        said = [message for chat in refmem.read_transcripts(path) for message in chat.messages]
        return [m for m in said if m.role in ("user", "assistant") and m.text and not m.calls][
            :1200
        ]
    corpora = read_locomo(path)[:3] if path else [refmem.Corpus.load(DATA / "heron.json")]
    texts = [turn.text for corpus in corpora for turn in corpus.turns.values()]
    said = [
        refmem.Message(role=("user", "assistant")[n % 2], content=t) for n, t in enumerate(texts)
    ]
    return said if path else said + small_talk(60)


def trial(
    cases: list[dict[str, Any]], talk: list[refmem.Message], embedder: Remembered
) -> list[dict[str, bool]]:
    """One session that holds a few preferences, and then a new session for each request."""
    seeded = random.Random(cases[0]["said"])
    start = 2 * seeded.randrange((len(talk) - TURNS) // 2)
    turns = talk[start : start + TURNS]
    for case in cases:
        said = refmem.Message(role="user", content=case["said"], id=case["said"])
        turns.insert(seeded.randrange(len(turns)), said)
    with (
        tempfile.TemporaryDirectory() as folder,
        refmem.LongTermMemory(":memory:", embedder=embedder) as memory,
        refmem.Agent(folder, budget=1024, memory=memory, recall_seconds=60) as agent,
    ):
        for turn in turns:
            agent.observe(turn)
        agent.end_session()
        return [_outcome(agent, memory, case) for case in cases]


def _outcome(
    agent: refmem.Agent, memory: refmem.LongTermMemory, case: dict[str, Any]
) -> dict[str, bool]:
    def found(**settings: Any) -> bool:
        hits = memory.recall(case["request"], k=10, archived=True, **settings)
        return any(hit.source == case["said"] for hit in hits)

    ledger = agent.context_for(case["request"]).ledger
    return {
        "in the context": any(entry.sent and entry.source == case["said"] for entry in ledger),
        "top 10 turns, default": found(),
        "vectors alone": found(signals=("vector",)),
        "keywords alone": found(signals=("keyword",)),
    }


def measure(split: str, path: str | None, embedder: Remembered) -> dict[str, float]:
    cases, talk = labelled(f"preferences-{split}"), filler(path)
    groups = [cases[n : n + AT_ONCE] for n in range(0, len(cases), AT_ONCE)]
    outcomes = [outcome for group in groups for outcome in trial(group, talk, embedder)]
    return {name: round(mean(o[name] for o in outcomes), 3) for name in outcomes[0]}


if __name__ == "__main__":
    split, path = [*sys.argv[1:], None, None][:2]
    print(measure(split or "test", path, Remembered()))
