"""Long-term memory: what outlives a job. `store.py` writes it, and `recall.py` reads it."""

from refmem.longterm.store import LongTermMemory

__all__ = ["LongTermMemory"]
