"""Edits and rewinds make a conversation a tree. The model saw only one branch of it."""

from collections.abc import Sequence
from typing import Any

from refmem.support.wire import Json
from refmem.transcripts.builder import Builder
from refmem.transcripts.loose import label

DEAD = "messages on branches left by an edit, a retry or a rewind"


def live_branch(links: Sequence[tuple[str, str | None]], leaf: int, builder: Builder) -> list[int]:
    """The positions from the root to `leaf`, given each node's id and its parent's.

    A root's parent is None. Where a parent is missing, or leads in a circle, the file's order
    stands in for it.
    """
    positions = {id: position for position, (id, _) in enumerate(links)}
    parents = []
    for position, (id, up) in enumerate(links):
        parents.append(positions.get(up) if up else None)
        positions[id] = position  # An id that occurs twice means its latest use so far.
    branch, earliest = {leaf: None}, leaf
    while links[leaf][1] is not None:
        parent = parents[leaf]
        if parent is None or parent in branch:
            if earliest == 0:
                break
            builder.skip("missing links to a parent, replaced by the order in the file")
            parent = earliest - 1
        leaf, earliest, branch[parent] = parent, min(earliest, parent), None
    return list(reversed(branch))


def last_branch(records: list[Json], key: str, builder: Builder) -> list[Json]:
    """Return the records with no link under `key`, and then the branch of the last with one."""
    nodes = [record for record in records if key in record]
    others = [record for record in records if key not in record]
    roots = {label(record, "id") for record in others} | {""}
    links = [(label(n, "id"), None if label(n, key) in roots else label(n, key)) for n in nodes]
    branch = [nodes[at] for at in live_branch(links, len(nodes) - 1, builder)] if nodes else []
    builder.skip(DEAD, count=len(nodes) - len(branch))
    return others + branch


def from_id(ids: list[Any], first: Any) -> list[Any]:
    """Return the ids from one on, or none if it is not among them."""
    return ids[ids.index(first) :] if first is not None and first in ids else []
