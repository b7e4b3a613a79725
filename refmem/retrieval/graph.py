"""The graph signal: a memory gains from the good matches that it is linked to.

"Thursday works better" matches no question, but the turn before it does. And "Ferreira is in
Porto" answers "Where is billing's owner?" only by way of "Ferreira owns billing".
"""

import re
from collections.abc import Callable

import numpy as np

from refmem.cues import STOP_WORDS
from refmem.language import sentences
from refmem.retrieval.keyword import rarity
from refmem.retrieval.vector import Positions, Scores

# The share of a turn's score that passes to the turn after it, and to the one before.
NEXT, PREVIOUS = 0.35, 0.25
SESSION = 0.4  # The share of a session's best score that each of its turns gains.
ENTITY = 0.5  # The most that passes through a name.
MOST_HOLDERS = 20  # A name that is everywhere links nothing in particular.


def from_neighbours(scores: Scores, previous: Positions, session: Positions) -> Scores:
    """`previous` holds each turn's predecessor in its session, or -1 where it has none."""
    own = np.append(scores, 0)  # So that position -1 scores nothing.
    gained = NEXT * own[previous]
    gained[previous[previous >= 0]] += PREVIOUS * scores[previous >= 0]
    best_in_session = np.zeros(session.max() + 1)
    np.maximum.at(best_in_session, session[scores > 0], scores[scores > 0])
    return gained + SESSION * best_in_session[session]


def from_entities(
    seeds: dict[int, str], scores: Scores, asked: list[str], holders: Callable[[str], Positions]
) -> Scores:
    """Pass some of each seed's score to the memories that share a name with it.

    The `seeds` are the best matches. `holders(name)` finds the memories that hold a name.
    """
    gained = np.zeros(len(scores))
    for seed, text in seeds.items():
        new_names = [name for name in entities(text) if name not in asked]  # Not in the query.
        for name in new_names[:8]:
            linked = holders(name)
            others = len(linked[linked != seed])
            if 0 < others <= MOST_HOLDERS:
                share = ENTITY * rarity(others, MOST_HOLDERS) / rarity(1, MOST_HOLDERS)
                gained[linked] = np.maximum(gained[linked], share * scores[seed])  # The best link.
    return gained


def entities(text: str) -> list[str]:
    """Capitalised words, and ids such as HRN-482. A first word must look like a subject."""
    names = []
    for sentence in sentences(text[:2000]):
        names += re.findall(r"(?<=\s)[A-Z][\w-]+|\b[a-zA-Z]+[-_]?\d[\w-]*", sentence)
        names += re.findall(r"^[A-Z][\w-]+(?= (?:is|was|has|will|\w+[^s]s|\w+ed) )", sentence)
    return [name for name in dict.fromkeys(map(str.casefold, names)) if name not in STOP_WORDS]
