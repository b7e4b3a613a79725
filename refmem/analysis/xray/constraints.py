"""The user's standing rules, and what a summary keeps of them. Memory's own judge decides both."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from zlib import crc32

import numpy as np

from refmem.analysis.xray.findings import Survival
from refmem.compaction.view import is_summary
from refmem.errors import RefmemError
from refmem.longterm.judge import KeylessJudge
from refmem.messages import Message
from refmem.protocols import Vectors
from refmem.store.embedding import Embedding
from refmem.support import wire
from refmem.text.language import content_words, rule_strength, sentences, stems
from refmem.text.rules import RULES, standing_rules
from refmem.text.secrets import MASK, mask_secrets
from refmem.text.speech import spoken, typed

LONGEST = 300  # Characters. A longer sentence was pasted, and not said.
MOST_EMBEDDED = 3000  # Sentences. More would take longer than all the rest of an X-ray.
MOST_JUDGED = 200_000  # Characters that the user said in a chat, for the same reason.
STANDING = 0.3  # How sure the judge must be that a sentence in a chat is a standing rule.
SAME = 0.7  # The cosine from which two rules that the judge finds no clash in are the same,
ALIKE = 0.45  # and below which a sentence is about something else.
REPORTED = 0.5  # From this one, a sentence that is no rule may report one: "The user wants...".
MARKUP = re.compile(r"(?m)^ *([-*#]+|\d+\.) +|\*\*|</?[a-z]+[-_][\w-]+>")

Masker = Callable[[str], str]


@dataclass(frozen=True)
class Rule:
    """`text` is safe to report. `places` has every message with its words, numbered from 0."""

    text: str
    added: bool
    said: int
    places: list[int]


class Rules:
    """Reads a conversation once, and then lists its rules with any additions and removals."""

    def __init__(self, messages: list[Message], mask: Masker) -> None:
        self.mask = mask
        self.notes = []
        self._messages = messages
        texts = {n: m.text for n, m in enumerate(messages) if m.role == "user" or m.is_system}
        # A harness's notices may have a rule's words, but are never quoted.
        quoted = [n for n in texts if messages[n].get("loaded") != "harness"]
        self._raw = {place: plain(text) for place, text in texts.items()}
        self._shown = dict.fromkeys(texts, "") | {n: plain(mask(texts[n])) for n in quoted}
        self._summaries = {n: mask(texts[n]) for n in texts if is_summary(messages[n])}
        self.embedding = Embedding(None)
        try:
            if sum(map(len, map(sentences, self._summaries.values()))) > MOST_EMBEDDED:
                raise RefmemError("the conversation is very long")
            self.embedding.prepare(["Does the embedder work?"])
        except (RefmemError, ImportError) as error:
            self.embedding = Embedding(_by_words)
            self.notes.append(f"Rules were judged by their words alone, and less well: {error}")
        self.judge = KeylessJudge(self.embedding)
        requests = {n: mask(texts[n]) for n in texts if messages[n].is_request}
        found: dict[str, tuple[str, int]] = {}
        for sentence, place in self._find(requests):
            if len(sentence) <= LONGEST:
                found.setdefault(_needle(sentence), (sentence, place))
        self._found = sorted(found.values(), key=lambda one: -rule_strength(one[0]))

    def choose(
        self, added: Sequence[str], ignored: Sequence[str], most: int
    ) -> tuple[list[Rule], list[str]]:
        """Return the caller's rules and the strongest found, with notes on what was left out."""
        rules = [self._rule(text) for text in _checked("constraints", added)]
        notes = list(self.notes)
        found = self._found
        for text in [*added, *_checked("ignore", ignored)]:
            needle = _needle(self.mask(text))
            found = [one for one in found if needle not in plain(one[0])]
            if text in ignored and not any(needle in plain(one[0]) for one in self._found):
                notes.append(f"No constraint has the words “{text}”, so there was none to ignore.")
        if len(found) > most:
            notes.append(
                f"These are the {most} strongest of {len(found):,} sentences that sound like "
                "rules. Add any other by its words."
            )
        return rules + [self._rule(*one) for one in found[:most]], notes

    def survival(self, number: int, rule: Rule, place: int, gone: set[int], blank: str) -> Survival:
        """Say what the compaction at `place` did to a rule. Some messages are `gone` by then.

        `blank` is the fate of a rule that left with no summary to read.
        """
        is_kept = any(said < place and said not in gone for said in rule.places)
        summary = self._summaries.get(place, "")
        own = content_words(rule.text.replace(MASK, " "))
        found = own & content_words(summary)
        verbatim = bool(summary) and place in rule.places
        # The harness may load it again before the next call, from a file such as CLAUDE.md.
        later = range(place, len(self._messages))
        opening = takewhile(lambda n: self._messages[n].role != "assistant", later)
        is_loaded = any(self._messages[n].is_loaded and n in rule.places for n in opening)
        fate = "kept" if is_kept else "verbatim" if verbatim or is_loaded else blank
        closest = ""
        if fate == blank and (lines := sentences(MARKUP.sub("", summary))):
            fate, closest = self._in_other_words(rule.text, lines)
        return Survival(number, verbatim, sorted(found), sorted(own - found), fate, closest)

    def _find(self, requests: dict[int, str]) -> list[tuple[str, int]]:
        """Return the sentences that are rules, each with its place.

        In a chat, what sounds like a rule usually is one. To an agent at work, most orders are for
        the task in hand, so there only the clear rules count.
        """
        work = sum(message.role == "tool" or message.is_loaded for message in self._messages)
        is_chat = work < len(requests) / 2
        if is_chat and sum(map(len, requests.values())) <= MOST_JUDGED:
            said = [(s, n) for n, text in requests.items() for s in sentences(spoken(typed(text)))]
            self.embedding.prepare(sentence for sentence, _ in said)
            worths = [(one, self.judge.worth(one[0], "user")) for one in said]
            return [one for one, w in worths if w.category in RULES and w.standing >= STANDING]
        if is_chat:
            self.notes.append("In so long a chat, only the clearest rules were looked for.")
        return [(s, n) for n, text in requests.items() for s in standing_rules(text, self.judge)]

    def _in_other_words(self, rule: str, lines: list[str]) -> tuple[str, str]:
        """Return a rule's fate among a summary's sentences, and the sentence that shows it.

        Likeness is not enough. "Deployed to staging" is like "Only deploy to staging", but it is
        no rule, and "Use spaces" is like "Use tabs", but it replaces it.
        """
        cosines = self.embedding.of_texts(lines) @ self.embedding.of_texts([rule])[0]
        nearest = [(lines[n], cosines[n]) for n in np.argsort(-cosines)[:3]]
        doubtful = []
        for line, cosine in nearest:
            worth = self.judge.worth(line, "user")
            if cosine >= ALIKE and worth.standing:
                relation = self.judge.compare(rule, line)
                if relation == "repeats" or (relation == "adds" and cosine >= SAME):
                    return "reworded", line
                doubtful.append(line)
            elif cosine >= REPORTED and worth.category not in ("done", "next", "request"):
                doubtful.append(line)
        return ("unsure", doubtful[0]) if doubtful else ("lost", nearest[0][0])

    def _rule(self, text: str, said: int | None = None) -> Rule:
        """Return the rule that was `said` at some place, or else one that the caller added."""
        needle = _needle(text)
        places = [n for n in self._raw if needle in self._raw[n] or needle in self._shown[n]]
        if said is not None:
            return Rule(text, False, said, sorted({said, *places}))
        if not places:
            raise RefmemError(
                f"No user or system message has the words {self.mask(text)!r}. "
                "Copy a few words of the constraint exactly as the transcript has them."
            )
        # The words may be a secret that is known only by what stands round it.
        is_safe = _needle(self.mask(text)) in plain(self.mask(self._messages[places[0]].text))
        return Rule(self.mask(text) if is_safe else MASK, True, places[0], places)


def plain(text: str) -> str:
    """Return a text without the differences of case, spacing and apostrophes."""
    return " ".join(text.casefold().replace("’", "'").split())


def masked(text: str) -> str:
    """Without secrets. A report joins lines, which may put a name beside its value: mask again."""
    text = mask_secrets(wire.encodable(text))
    joined = " ".join(text.split())
    return text if joined == text or (again := mask_secrets(joined)) == joined else again


def _needle(text: str) -> str:
    return plain(text).rstrip(".!… ")


def _checked(name: str, texts: Sequence[str]) -> Collection[str]:
    """Return a caller's texts, each once."""
    listed = isinstance(texts, Collection) and not isinstance(texts, str)
    if not listed or not all(isinstance(text, str) and _needle(text) for text in texts):
        raise RefmemError(f'{name} must be a list of texts, none empty, such as ["never push"].')
    return {_needle(text): text for text in texts}.values()


def _by_words(texts: list[str]) -> Vectors:
    """An embedder that needs no model: each of a text's stems sets one of 512 numbers."""
    vectors = np.full((len(texts), 512), 1e-6, dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        vector[[crc32(stem.encode()) % 512 for stem in stems(text)]] = 1
    return vectors
