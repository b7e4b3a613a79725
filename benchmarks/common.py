"""What the benchmarks share."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from refmem.defaults import EMBEDDER_NAME, embed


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


class Remembered:
    """The default embedder, asked once for each text. Timings through it leave embedding aside."""

    name = EMBEDDER_NAME

    def __init__(self) -> None:
        self.known: dict[str, Any] = {}

    def __call__(self, texts: list[str]) -> Any:
        if new := list({text for text in texts if text not in self.known}):
            self.known.update(zip(new, embed(new), strict=True))
        return np.array([self.known[text] for text in texts])
