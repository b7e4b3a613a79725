"""The chat model's arithmetic, from token ids to token ids. It runs inside a worker."""

import ctypes
import os
import platform
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray

Ids = list[int]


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
        return self._run(prompt, max_length=max_tokens).sequences_ids[0]

    def score(self, prompt: Ids, options: list[Ids]) -> list[float]:
        """The log-probability that the prompt continues with each whole option."""
        prefixes = sorted({tuple(option[:n]) for option in options for n in range(len(option))})
        if len(prefixes) == 1:
            after: dict[tuple[int, ...], NDArray[np.float64]] = {(): self._next_token(prompt)}
        else:  # Read the prompt once, and take one cheap step for each prefix of an option.
            shared = list(map(str, prompt[:-1]))
            after = {p: self._next_token([prompt[-1], *p], static_prompt=shared) for p in prefixes}
            self._forget_prompt()
        return [
            float(sum(after[tuple(option[:n])][token] for n, token in enumerate(option)))
            for option in options
        ]

    def _next_token(self, prompt: Ids, **settings: Any) -> NDArray[np.float64]:
        step = self._run(prompt, max_length=1, end_token=[], return_logits_vocab=True, **settings)
        logits = np.array(step.logits[0][0], dtype=np.float64).ravel()
        return logits - np.logaddexp.reduce(logits)

    def _run(self, prompt: Ids, **settings: Any) -> Any:
        batch = [list(map(str, prompt))]
        return self.generator.generate_batch(batch, include_prompt_in_result=False, **settings)[0]

    def _forget_prompt(self) -> None:
        """CTranslate2 keeps each static prompt, at 80 MB, until the model is unloaded."""
        self.generator.unload_model()
        if platform.libc_ver()[0] == "glibc":  # It holds on to freed memory unless it is asked.
            ctypes.CDLL(None).malloc_trim(0)
        self.generator.load_model()
