"""What the benchmarks share."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any


def labelled(name: str) -> list[dict[str, Any]]:
    """Model-written, model-labelled cases. Develop against "-dev" files, and report on "-test"."""
    path = Path(__file__).with_name("data") / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def milliseconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median time that an action takes."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times) * 1000
