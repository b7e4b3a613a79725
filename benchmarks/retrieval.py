"""Evidence recall and search time on LoCoMo.

    python -m benchmarks.retrieval locomo10.json [peers] [rerank] [ablation]

The weights were tuned on the first three conversations, so the other seven are the test.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean, median
from typing import Any

import refmem
from benchmarks.common import Remembered
from notebooks.locomo import read_locomo
from refmem.analysis.evaluation import Method, paired_interval

ABLATION = {
    "keywords alone": ("keyword",),
    "vectors alone": ("vector",),
    "without keywords": ("vector", "graph", "speaker"),
    "without vectors": ("keyword", "graph", "speaker"),
    "without the graph": ("keyword", "vector", "speaker"),
    "without the speaker": ("keyword", "vector", "graph"),
}


def methods(corpus: refmem.Corpus, wanted: list[str], folder: Path) -> dict[str, Method]:
    embedder = Remembered()
    memory = corpus.archive(refmem.LongTermMemory(folder / "memory.db", embedder=embedder))

    def ours(**settings: Any) -> Method:
        return lambda query, k: [hit.source for hit in memory.recall(query, k=k, **settings)]

    found = {"refmem": ours()}
    for question in corpus.questions:  # Embed every query now, so that no search is charged for it.
        found["refmem"](question["text"], 1)
    if "rerank" in wanted:
        found["refmem, reranked"] = ours(rerank=True)
    if "ablation" in wanted:
        found |= {name: ours(signals=signals) for name, signals in ABLATION.items()}
    if "peers" in wanted:
        from benchmarks import peers

        embedder([f"{turn['name']}: {turn.text}" for turn in corpus.turns.values()])
        embedder([question["text"] for question in corpus.questions])
        found["LangGraph"] = peers.langgraph(corpus, embedder)
        found["mem0"] = peers.mem0(corpus, embedder, folder)
    return found


def main(path: str, *wanted: str) -> None:
    recall: dict[str, list[float]] = defaultdict(list)
    times: dict[str, list[float]] = defaultdict(list)
    corpora = read_locomo(path)
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as folder:
            result = refmem.evaluate(corpus, methods=methods(corpus, [*wanted], Path(folder)))
        for name in result.recall:
            recall[name] += result.recall[name]
            times[name] += result.milliseconds[name]
    tuned = sum(len(corpus.questions) for corpus in corpora[:3])
    print(f"Recall at 10 on {len(recall['refmem']) - tuned} held-out questions, and on all:")
    for name, scores in recall.items():
        gap = paired_interval(scores[tuned:], recall["refmem"][tuned:])
        print(
            f"{name:22}{mean(scores[tuned:]):7.1%}{mean(scores):7.1%}",
            "  {:+.1%} ({:+.1%} to {:+.1%})".format(*gap),
            f"  {median(times[name]):.1f} ms, {median(times[name]) / median(times['refmem']):.1f}x",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
