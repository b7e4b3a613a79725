"""The gate's precision and recall on model-labelled notes: python -m benchmarks.gate [dev]"""

import sys
from collections import Counter

from benchmarks.common import labelled
from refmem.gate import objection


def measure(split: str) -> tuple[float, float, Counter[str]]:
    notes = labelled(f"notes-{split}")
    kept = [note for note in notes if not objection(note["text"], origin=note["origin"])]
    right = sum(note["keep"] for note in kept)
    wrong = Counter(note["why"] for note in notes if (note in kept) != note["keep"])
    return right / len(kept), right / sum(note["keep"] for note in notes), wrong


if __name__ == "__main__":
    precision, recall, wrong = measure(sys.argv[1] if sys.argv[1:] else "test")
    print(f"precision {precision:.3f}, recall {recall:.3f}; wrong verdicts: {dict(wrong)}")
