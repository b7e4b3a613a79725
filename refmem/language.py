"""What refmem can tell about an English sentence without a model.

These are cues and not understanding. docs/benchmarks.md measures how often they are wrong.
"""

import re
import unicodedata

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being but by can could
    d did do does doing for from had has have having he her here him his how i if in into is it its
    just ll m me more my of on or our out over re s she should so some such t than that the their
    them then there these they this those to too up us ve very was we were what when where which
    who whom why will with would you your assistant user""".split()
)


def cues(patterns: str) -> re.Pattern[str]:
    """One pattern for any of several, which are separated by commas and matched as whole words."""
    options = "|".join(pattern.strip() for pattern in re.split(r",\s", patterns.strip()))
    return re.compile(rf"(?<!\w)(?:{options})(?!\w)", re.IGNORECASE | re.MULTILINE)


LASTING = cues(
    r"""always, never(?! mind), ever, from (now|here|this point|today) on, going forward, in future,
    in the future, for the rest of, whenever, any ?time, (every|each) \w+, at all times, by default,
    no matter, under (no|any) circumstances, rules?, policy, convention, standing, no exceptions,
    without exception, from now, henceforth, throughout, any ?more, until further notice"""
)
BINDING = cues(
    r"""must(n't)?, (has|have|needs?|got) to, gotta, should(n't)?, shall, required?, mandatory,
    only, not allowed, forbidden, banned, prohibited, off.limits, hands off,
    non.negotiable, make sure, be sure,
    (is|are)( not)? to, may not, no more than,
    at (most|least), max(imum)?, unless, (without|before|after) \w+ing, prefer,
    i'd rather, can(no|')t, nothing, nobody, stays?, instead of, rather than, (all|any) \w+s,
    anything, everything, no \w+, limit, cap(ped)?, \w+[,] not"""
)
CLAUSE = r"(?:^|[,;:]\s|\b(?:and|but|so|just|please|pls)\s)"
ORDER = cues(
    rf"""{CLAUSE}(do not|don'?t|never(?! mind)|always|avoid|keep|use|stick|stop|stay|leave|skip|no),
    {CLAUSE}(treat|assume|remember|refer|address|call me|quit), you (keep|stop|avoid|stick)"""
)
CONDITION = cues(r"^(when|if|before|after|for (all|any|every))")
PASSING = cues(
    r"""today, tonight, yesterday, right now, for now, this (once|time|morning|afternoon|one),
    i'?ve (never|always), (i|he|she|they) (never|always), (don'?t|do not) (worry|know|remember),
    no (idea|worries|rush|problem), thanks"""
)
NOT_VERBS = r"(?:i|we|he|she|they|it's|that's|by|in|on|at|for|all|\w+(?:ed|ing|s|'m|'re)) "


def sentences(text: str) -> list[str]:
    """A text cut at line ends, and at stops that are followed by a space."""
    pieces = re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\b[DM]r\.)\s+|[\r\n]+", text)
    return [piece.strip() for piece in pieces if piece.strip()]


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:\+\+|#(?!\w))?", unicodedata.normalize("NFC", text).lower())


def content_words(text: str) -> set[str]:
    return set(words(text)) - STOP_WORDS


def rule_strength(sentence: str) -> int:
    """How much a sentence sounds like a standing rule: 0 for not at all, and up to 6."""
    sentence = sentence.replace("’", "'")
    weights = {LASTING: 2, ORDER: 2, BINDING: 1, CONDITION: 1, PASSING: -2}
    strength = sum(weight for cue, weight in weights.items() if cue.search(sentence))
    return max(strength - sentence.endswith("?"), 0)


def is_one_off(sentence: str) -> bool:
    """A question, or an order such as "Sort the list", with no sign that it should last."""
    order = re.match(
        rf"(?!{NOT_VERBS})(?:please )?[\w-]+ (?:an?|the|this|that|these|me|it)\b", sentence, re.I
    )
    lasting = rule_strength(sentence) or re.search(r"\b(because|\w+days?|I|I'm|my)\b", sentence)
    return (sentence.endswith("?") and not rule_strength(sentence)) or bool(order and not lasting)
