"""What refmem asks of its models, and the arrays of a search. Any model of this shape will do."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from refmem.errors import RefmemError
from refmem.messages import Message, Messages
from refmem.tokens import Tools

Vectors = NDArray[np.float32]
Mask = NDArray[np.bool_]  # A yes or no for each memory,
Scores = NDArray[np.float64]  # a number for each,
Positions = NDArray[np.intp]  # or the places of some.
Embedder = Callable[[list[str]], Vectors]  # A row of numbers for each text.
Reranker = Callable[[str, list[str]], Vectors]  # For each text, how well it answers the query.


class Choice(dict[str, float]):
    """Each option's probability, scaled to add up to 1. `method` says how it was measured."""

    def __init__(self, weights: dict[str, float], method: str) -> None:
        total = sum(weights.values())
        super().__init__({option: weight / total for option, weight in weights.items()})
        self.method = method

    @property
    def best(self) -> str:
        return max(self, key=self.__getitem__)

    def __repr__(self) -> str:
        return ", ".join(f"{option} {share:.0%}" for option, share in self.items())


class Model(Protocol):
    name: str

    def reply(self, messages: Messages, *, tools: Tools = None, max_tokens: int = 128) -> Message:
        """The assistant's next message."""

    def choose(
        self, messages: Messages, options: Sequence[str], *, lead_in: str = "", tools: Tools = None
    ) -> Choice:
        """How likely each option is to come next in a reply that begins with `lead_in`."""


def checked_options(options: Sequence[str]) -> list[str]:
    given = [] if isinstance(options, str) else list(options)
    named = {option.strip() for option in given if isinstance(option, str)} - {""}
    if len(named) != len(given) or len(given) < 2:
        raise RefmemError(f"The options are {options!r}. Give two or more different texts.")
    return given
