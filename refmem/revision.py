"""How one text bears on another: it says the same, it replaces it, or it repeats it.

With a key, the application says which notes are about one thing. Without a key we must guess,
and a wrong guess hides something true. So this guesses seldom.
"""

import hashlib
import re
from functools import lru_cache

from refmem.cues import ADDITION, CORRECTION, DAYS, NEGATION, STOP_WORDS
from refmem.language import words

FILLER = STOP_WORDS | {"rule", "always", "go", "please", "remember", "note"}


def fingerprint(text: str) -> str:
    """The same for two texts that differ only in case, spacing and their last stop."""
    plain = " ".join(text.casefold().split()).rstrip(".!")
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:32]


def replaces(later: str, earlier: str) -> bool:
    """Whether a note makes an earlier one untrue."""
    new, old = _stems(later), _stems(earlier)
    subject, old_subject = new - DAYS, old - DAYS
    if ADDITION.search(later) or not subject & old_subject:
        return False
    flipped = bool(NEGATION.search(later)) != bool(NEGATION.search(earlier))
    other_day = bool(new & DAYS and old & DAYS and new & DAYS != old & DAYS)
    if subject == old_subject and (flipped or other_day):
        return True
    shared = len(subject & old_subject)
    if not CORRECTION.search(later):
        return False
    if other_day:
        return shared >= min(len(subject), len(old_subject)) / 2
    return shared >= max(2, 0.6 * len(old_subject)) and len(subject) - shared <= 2


def repeats(text: str, claim: str, share: float) -> bool:
    """Whether a text holds at least that share of a claim's words."""
    wanted = _stems(claim)
    return bool(wanted) and len(wanted & _stems(text)) >= share * len(wanted)


@lru_cache(maxsize=1024)  # Each write meets the same recent notes again.
def _stems(text: str) -> set[str]:
    said = words(CORRECTION.sub(" ", NEGATION.sub(" ", text)))
    return {re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word) for word in said if word not in FILLER}
