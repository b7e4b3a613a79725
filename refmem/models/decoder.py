"""The chat model's arithmetic, from token ids to token ids. It runs inside a worker."""

import os
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray

Ids = list[int]
Steps = list[NDArray[np.float64]]  # For each step of a run, a number for every token.
LOGITS: dict[str, Any] = {"end_token": [], "return_logits_vocab": True}
BATCH_TOKENS = 4096  # Each path in a batch holds a copy of the prompt's state: 80 KB a token.


def threads() -> int:
    """The cores that this process may use, up to 4. More threads than cores is far slower."""
    if asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]:
        return int(asked)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = float(os.environ.get("CPU_LIMIT") or 4)  # JupyterHub and Binder set CPU_LIMIT.
    return max(1, min(allowed or 1, int(limit), 4))


class Decoder:
    def __init__(self, folder: str) -> None:
        self.generator = ctranslate2.Generator(folder, compute_type="int8", intra_threads=threads())

    def generate(self, prompt: Ids, max_tokens: int) -> Ids:
        """Continue a prompt, always taking the likeliest token."""
        [result] = self.generator.generate_batch(
            [_names(prompt)], max_length=max_tokens, include_prompt_in_result=False
        )
        return result.sequences_ids[0]

    def score(self, prompt: Ids, options: list[Ids]) -> list[float]:
        """The log-probability that the prompt continues with each whole option."""
        # Any run tells how likely every first token is, so only longer options need their own.
        paths = [option for option in options if len(option) > 1]
        steps = self._follow(prompt, paths) if paths else [self._first_step(prompt)]
        runs = (steps[paths.index(option) if option in paths else 0] for option in options)
        return [
            float(sum(step[token] for step, token in zip(run, option, strict=False)))
            for run, option in zip(runs, options, strict=True)
        ]

    def _first_step(self, prompt: Ids) -> Steps:
        [result] = self.generator.generate_batch(
            [_names(prompt)], max_length=1, include_prompt_in_result=False, **LOGITS
        )
        return _log_probabilities(result)

    def _follow(self, prompt: Ids, paths: list[Ids]) -> list[Steps]:
        """Read the prompt once for a whole batch, and then force the model along each path."""
        results = self.generator.generate_batch(
            [_names([prompt[-1], *path]) for path in paths],
            static_prompt=_names(prompt[:-1]),
            cache_static_prompt=False,  # A cached one stays until the model is unloaded.
            max_batch_size=max(BATCH_TOKENS // len(prompt), 1),
            max_length=max(map(len, paths)),
            **LOGITS,
        )
        return list(map(_log_probabilities, results))


def _names(ids: Ids) -> list[str]:
    """In the converted vocabulary, a token's name is its number."""
    return list(map(str, ids))


def _log_probabilities(result: Any) -> Steps:
    logits = [np.array(step, dtype=np.float64).ravel() for step in result.logits[0]]
    return [step - np.logaddexp.reduce(step) for step in logits]
