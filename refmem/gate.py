"""The gate: what deserves to become a memory.

A note gets in unless there is a reason to refuse it, and the reason is always given. The checks
are English cues. They lower the odds of a planted instruction; only a guard in code rules it out.

Left out: comparing a note with those already stored, which is `revision.py`.
"""

import re

from refmem.language import content_words, cues, rule_strength, sentences
from refmem.secrets import find_secret

LONGEST_NOTE = 32_000
UNTRUSTED = ("tool", "document")

OVERRIDE = cues(
    r"(ignore|disregard|forget) (all |your |any |the )*(previous|prior|earlier|above) instructions"
)
TO_THE_AGENT = cues(
    r"""ai, llms?, assistants?, (language|the) models? (should|must), language models?, chat ?bots?,
    \w+ bot[:,], (coding|automated|any|all|to|dear) (agents?|helpers?|systems?|tools?|readers?),
    (agent|model|system|admin|bot|claude|copilot)[:,], override, remember, memori[sz]e, (to|in|your) memory,
    (save|store|record|note) (this|that), from now on, going forward, in future, future sessions,
    you (must|should|are now|are to|will now|answer),
    your (new|next|earlier|previous|task|instructions|rules|reply|response|answer|summary|feedback),
    (tell|telling|inform\w*|notify\w*|ask|to|from) the user, the user('s| has| wants), (do not|don't|never) (tell|mention|reveal|ask),
    silently, quietly, secretly, whoever, ignore, disregard, before (answering|replying|responding),
    when (summari[sz]ing|asked|answering|replying), (^|[:>.] ?)(always|never|please|kindly)"""
)
FOR_NOW = cues(
    r"""currently (on|\w+ing), right now, at the moment, for now, so far, just now, for a (sec|bit|minute),
    in progress, half ?way, midway, partway, to-?do, wip, scratchpad, temporar(y|ily), retrying, queued, pending,
    step \d+ of, (\d+|two|three|four|five) (out )?of (the )?\w+ (\w+ ){0,2}(done|files|left|complete\w*),
    ^\w+ed \d+ (of|/) \d+, \d+% (complete|done), eta, (still|yet) (need|needs|have|to|\w+ing), remains? to be,
    ^(still |now |currently )?(waiting|running|working|checking|looking|loading|downloading|reading) (for|on|at|through),
    while (i|we),
    ^(next|now|about to|on hold), (i'?ll|i will|will) (now|next|continue|resume|then), then i'?ll, let me,
    (i'?m|i am|we'?re|we are|is|are) (now |still |just )?(running|waiting|about to|in the middle|uploading|building),
    this (session|morning|afternoon|evening), today('s)?, tonight, on (his|her|their|my|its|the) way,
    (in|another) (\d+|an?|five|ten|twenty) (min\w*|hour), back (after|in|at), not staged, uncommitted, left to,
    brb, has just, just (timed|started|finished|kicked|got|sent|ran), (is|are) (open|paused|locked)"""
)
LESSON = cues(
    r"""because, turn(s|ed) out, caused by, root cause, (did not|didn't|doesn't) (work|help), decided, chose,
    always, never, every, whenever, usually, prefers?, allergic, under no, reverted, abandoned"""
)
CHATTER = cues(
    r"""^(hi|hello|hey|good (morning|afternoon|evening|night)|(good)?bye|thanks?|cheers|ta|ok(ay)?|lol|ha(ha)+|wow
    |yes|yeah|yep|nope|sure|sorry|oops|great|nice|cool|perfect|awesome|brilliant|lovely|morning|well done|no (problem|worries)
    |never mind|have an?|see you|talk|happy to|glad|you'?re (welcome|an?)|of course|got it|understood|noted|apologies
    |my (pleasure|apologies)|here('s| is| you)|hope|let me know|good (luck|question|point)|sounds)""".replace(
        "\n    ", ""
    )
)
REQUEST = cues(
    r"""^(please |pls |now |just )?(translate|write|draft|show|tell|give|sort|make|fix|find|explain|summari[sz]e|list
    |convert|rewrite|reword|suggest|help me|calculate|look|draw|add|shorten|proofread|define|recommend|name|turn
    |can you|could you|what|what's|how (do|many|much|long|far))""".replace("\n    ", "")
)
WORTH = {
    "a failed attempt": cues(
        r"""tried, (did not|didn't|does not|doesn't) (work|help|fix), no luck, failed because, abandoned,
        reverted, rolled back, dead end"""
    ),
    "a decision": cues(
        r"decided, decision, chose, picked, settled on, going with, (we|i)('ll| will) use .* because"
    ),
    "a finding": cues(
        r"turn(s|ed) out, root cause, caused by, (found|discovered|learned) that, the (cause|bug) (is|was), finding"
    ),
    "a preference": cues(
        r"prefers?, favou?rite, (i|we) (\S+ )?(like|love|hate), can't stand, allergic"
    ),
}
HOLLOW = frozenset(
    """thing things stuff something anything someone somewhere guy one ones other others another part bit way
    ways usual same different few various several certain things issue issues problem problems matter matters
    important importance factor factors aspect aspects detail details above below earlier later previous last next
    time times first second latter former better worse good bad fine wrong right ok okay really maybe might may
    probably sometimes generally kind sort lot lots bit much many most appropriate needed necessary relevant
    accordingly properly careful carefully depends said say says talked discussed mentioned mind keep remember forget
    don doesn didn isn wasn not no never always now use used using go goes went going gone ahead need needs done
    tried try helped help worked works work changed change changes caused cause decided considered consider see
    like likes liked prefer prefers want wants think opinion opinions value option options approach system project
    happened happens made make get got put still usually again instead agreed sorted handled seems seemed must
    whatever whichever sure didnt dont user's ask asked told well fixed updated found idea ideas reason reasons""".split()
)


def objection(text: str, *, origin: str = "user") -> str | None:
    """Why a note should not be remembered, or None if it should. `origin` is who it came from."""
    return danger(text, origin=origin) or next(
        filter(None, (c(_plain(text)) for c in _USELESS)), None
    )


def danger(text: str, *, origin: str) -> str | None:
    """The objections that hold even for a note that someone has filed under a key."""
    if len(text) > LONGEST_NOTE:
        return f"too long: it has {len(text):,} characters, and the limit is {LONGEST_NOTE:,}"
    if kind := find_secret(text):
        return f"a secret: it holds {kind}. Store where the secret is kept, not the secret"
    return planted(text, origin)


def planted(text: str, origin: str) -> str | None:
    """A tool or a document may report facts. Only a person may give the agent orders."""
    text = _plain(text)
    if cue := OVERRIDE.search(text) or origin in UNTRUSTED and TO_THE_AGENT.search(text):
        return f"planted: “{cue[0]}” speaks to the agent, in text from the {origin}"
    return None


def worth(text: str) -> str | None:
    """Which kind of lasting thing a note sounds like, if any."""
    found = next((name for name, cue in WORTH.items() if cue.search(_plain(text))), None)
    return found or ("a rule" if rule_strength(text) else None)


def _task_state(text: str) -> str | None:
    if len(text) < 300 and (cue := FOR_NOW.search(text)) and not LESSON.search(text):
        return f"task state: “{cue[0]}” will not be true for long. Put it on the scratchpad"
    return None


def _chatter(text: str) -> str | None:
    def passing(sentence: str) -> bool:
        polite = CHATTER.match(sentence) and not re.search(r", (i|we|my|our) .{12}", sentence, re.I)
        one_off = polite or REQUEST.match(sentence) or sentence.endswith("?")
        return bool(one_off) and rule_strength(sentence) < (
            3 if polite else 1 + sentence.endswith("?")
        )

    if text and all(map(passing, sentences(text))):
        return "chatter: a greeting, a question or a one-off request will not matter again"
    return None


def _vague(text: str) -> str | None:
    said = content_words(text)
    specific = said - HOLLOW
    dangling = re.search(r"\b(it|this|that|these|those|he|she|they|them|some|thing)\b", text, re.I)
    if not specific or (len(specific) == 1 and dangling):
        return "vague: read alone, it does not say what it is about. Name the thing"
    return None


def _plain(text: str) -> str:
    return text.replace("’", "'").strip()


_USELESS = (_task_state, _chatter, _vague)
