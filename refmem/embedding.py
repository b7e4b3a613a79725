"""A store's embedder, and the check that it is the one which made the store's vectors."""

from functools import cached_property
from itertools import accumulate

import numpy as np

from refmem import defaults
from refmem.errors import RefmemError
from refmem.protocols import Embedder, Vectors
from refmem.retrieval.vector import chunks, unit_vectors
from refmem.storage.database import Database

PROBE = "The same words should get the same vector."


class Embedding:
    """Two embedders of one width still point different ways, so their vectors must never mix."""

    def __init__(self, embedder: Embedder | None) -> None:
        if embedder is not None and not callable(embedder):
            raise RefmemError("The embedder must be a function from a list of texts to vectors.")
        self.embedder = embedder or defaults.embed
        own_name = getattr(embedder, "name", getattr(embedder, "__name__", type(embedder).__name__))
        self.name = defaults.EMBEDDER_NAME if self.embedder is defaults.embed else str(own_name)

    def of_query(self, query: str) -> Vectors:
        return unit_vectors(self.embedder, [query])[0]

    def of_texts(self, texts: list[str]) -> list[Vectors]:
        """For each text, a vector for each of its chunks."""
        pieces = [chunks(text) for text in texts]
        flat = [chunk for group in pieces for chunk in group]
        batches = [unit_vectors(self.embedder, flat[n : n + 512]) for n in range(0, len(flat), 512)]
        return (
            np.split(np.concatenate(batches), [*accumulate(map(len, pieces))][:-1]) if flat else []
        )

    def sign(self, db: Database) -> None:
        db.set("embedder", self.name)
        db.set("probe", self._probe.tobytes())
        db.set("width", len(self._probe))

    def verify(self, db: Database) -> None:
        """A name can be reused, so any embedder but the default must also repeat one vector."""
        name = db.get("embedder")
        if name is None or name == self.name == defaults.EMBEDDER_NAME:
            return
        probe = np.frombuffer(db.get("probe"), dtype=np.float32)
        if (
            name != self.name
            or len(probe) != len(self._probe)
            or np.linalg.norm(probe - self._probe) > 0.2
        ):
            raise RefmemError(
                f"{db.path} was made with the embedder {name}, and this is another: {self.name}. "
                "Pass the first, or open it with reembed=True to make its vectors again."
            )

    @cached_property
    def _probe(self) -> Vectors:
        return self.of_query(PROBE)
