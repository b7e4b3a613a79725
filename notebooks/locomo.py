"""Reads LoCoMo (Maharana et al., ACL 2024; CC BY-NC 4.0) for lessons 08 and 09 and the benchmarks.

Download data/locomo10.json from https://github.com/snap-research/locomo.
"""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from refmem import Corpus


def read_locomo(path: str | Path) -> list[Corpus]:
    """A corpus for each conversation, with its questions of categories 1 to 4."""
    return [_corpus(sample) for sample in json.loads(Path(path).expanduser().read_bytes())]


def _corpus(sample: dict[str, Any]) -> Corpus:
    talk = sample["conversation"]
    sessions: list[dict[str, Any]] = [
        {"id": name, "messages": [_turn(turn, talk[f"{name}_date_time"]) for turn in talk[name]]}
        for name in talk
        if re.fullmatch(r"session_\d+", name)
    ]
    known = {message["id"] for session in sessions for message in session["messages"]}
    questions = [
        {
            "text": q["question"],
            "evidence": sorted(known & set(q["evidence"])),
            "kind": q["category"],
        }
        for q in sample["qa"]
        if q["category"] <= 4 and known & set(q["evidence"])
    ]
    return Corpus(sessions, questions)


def _turn(turn: dict[str, Any], date: str) -> dict[str, Any]:
    text = f"{turn['text']} {turn.get('blip_caption', '')}".strip()
    time = datetime.strptime(date, "%I:%M %p on %d %B, %Y").isoformat()
    return {
        "role": "user",
        "name": turn["speaker"],
        "content": text,
        "id": turn["dia_id"],
        "time": time,
    }
