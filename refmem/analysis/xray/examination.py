"""The X-ray: what a conversation's window really held, and what it would hold under a budget.

A turn is one message, numbered from 1 as in the ledger. No chat model is called.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from heapq import nlargest

from tqdm import tqdm

from refmem.analysis.xray.actual import Prices, what_happened
from refmem.analysis.xray.advice import advise
from refmem.analysis.xray.constraints import Masker, Rule, Rules, masked
from refmem.analysis.xray.conversations import Source, pick, title_of
from refmem.analysis.xray.findings import Compaction, Constraint, Item, Moment, Unfit
from refmem.analysis.xray.record import XRay
from refmem.analysis.xray.replay import Replay
from refmem.compaction.view import is_summary
from refmem.errors import RefmemError, require_count
from refmem.messages import Message
from refmem.support import wire
from refmem.support.markup import shorten
from refmem.text.language import rule_strength
from refmem.text.secrets import mask_together, secrets_in
from refmem.tokens import LOCAL, CountOnce, Encoding

MOMENTS = 120  # The most turns in a replay's timeline.
HEAVIEST = 5
MOST_FINDINGS = 5
MOST_SEARCHED = 3_000_000  # Tokens. Searching more for secrets would double the time.
QUESTION = 200  # Characters.
MOST_REPLAYED = 8  # Of the rules that were found.
MOST_FOLLOWED = 40  # The same, with no budget.
NO_HIDDEN_SUMMARY = ("opentelemetry", "aider")  # If these record a cut and no summary, it had none.


def xray(
    transcript_or_messages: Source,
    budget: int | None = None,
    *,
    constraints: Sequence[str] = (),
    ignore: Sequence[str] = (),
    conversation: int | str | None = None,
    encoding: Encoding | None = None,
    reserve: int = 0,
    show_secrets: bool = False,
    progress: bool = False,
    prices: Prices | None = None,
) -> XRay:
    """X-ray a transcript, one of a file's transcripts, or a list of messages.

    With no `budget` it shows what really happened. With one, it replays the conversation in it.
    `constraints` adds some by their words, and `ignore` removes some of those that were found.
    `conversation` is a number from 1 or a part of a title. The default is the longest.
    With no `encoding`, the local model's vocabulary counts, and the counts are called estimates.
    `prices` are for a million tokens, such as {"input": 3, "output": 15, "cache_read": 0.3}.
    """
    examination = Examination(
        transcript_or_messages, conversation, encoding, reserve, show_secrets, progress, prices
    )
    return examination.at(budget, constraints=constraints, ignore=ignore)


class Examination:
    """A conversation that has been read and counted once, to be X-rayed at any budget."""

    def __init__(
        self,
        source: Source,
        conversation: int | str | None = None,
        encoding: Encoding | None = None,
        reserve: int = 0,
        show_secrets: bool = False,
        progress: bool = False,
        prices: Prices | None = None,
    ) -> None:
        require_count("reserve", reserve)
        self.reserve = int(reserve)
        self.transcript, self.notes = pick(source, conversation)
        self.skipped = [*getattr(source, "skipped", [])] if source is not self.transcript else []
        self.skipped += self.transcript.skipped
        self.show_secrets = show_secrets
        if not (messages := self.transcript.messages):
            raise RefmemError("The conversation has no messages. Give one that has some.")
        self.counter = CountOnce(LOCAL if encoding is None else encoding)
        bar = tqdm(messages, "Counting", unit=" messages", disable=not progress, delay=1)
        self.tokens = [self.counter.message(message) for message in bar]
        self.overhead = self.counter.overhead(self.transcript.tools)
        self.total = self.overhead + sum(self.tokens)
        # Anthropic publishes no vocabulary, so no encoding counts its transcripts exactly.
        claude = any(word in self.transcript.format.lower() for word in ("claude", "anthropic"))
        known = encoding is not None and not claude
        self.exact = known and self.counter.is_exact(messages, self.transcript.tools)

        self.heaviest = nlargest(HEAVIEST, range(len(messages)), key=self.tokens.__getitem__)
        self.mask: Masker = wire.encodable if show_secrets else cache(masked)
        self.asked = {}  # The function call that each result answers, by the result's place.
        calls = {}
        for place, message in enumerate(messages):
            calls.update({call["id"]: call["function"] for call in message.calls})
            if call := calls.get(message.get("tool_call_id")):
                self.asked[place] = call | {"name": shorten(self.mask(call["name"]), 40)}
        definitions = self.overhead if self.transcript.tools else 0
        actual = what_happened(self.transcript, self.tokens, definitions, self.asked, prices)
        if not show_secrets:
            self.mask = self._masker([file.path for file in actual.rereads])
        rereads = [replace(file, path=self.mask(file.path)) for file in actual.rereads]
        self.actual = replace(actual, rereads=rereads)
        written = sum(self.tokens[call.turn - 1] for call in actual.calls)
        if actual.billed.get("output", 0) < written / 2:
            self.notes.append("The file records only part of the output, so its cost is too low.")
        self.rules = Rules(messages, self.mask)

    @cached_property
    def replay(self) -> Replay:
        return Replay(self.transcript.messages, self.counter, self.overhead + self.reserve)

    def at(
        self, budget: int | None, *, constraints: Sequence[str] = (), ignore: Sequence[str] = ()
    ) -> XRay:
        if budget is not None:
            require_count("budget", budget, least=1)
            budget = int(budget)
        most = MOST_REPLAYED if budget else MOST_FOLLOWED
        rules, notes = self.rules.choose(constraints, ignore, most)
        compactions = self._compactions(rules)
        followed = []
        for number, rule in enumerate(rules, 1):
            again = [place + 1 for place in rule.places if place > rule.said]
            fates = ((c.turn, s) for c in compactions for s in c.constraints if s.fate == "lost")
            lost = next((turn for turn, one in fates if one.constraint == number), None)
            known = (rule.text, rule.said + 1, again, rule_strength(rule.text), rule.added, lost)
            what_if = self.replay.follow(rule, budget) if budget else {}
            followed.append(Constraint(*known, **what_if))
        timeline = []
        unfit = []
        if budget:
            turns = self.replay.turns
            count = min(len(turns), MOMENTS)
            spread = [(step + 1) * len(turns) // count for step in range(count)]
            timeline = [Moment(n, self.replay.shares(turns[n - 1], budget)) for n in spread]
            failing = [(n, turn) for n, turn in enumerate(turns, 1) if not turn.fits(budget)]
            unfit = [Unfit(n, None if turn.orphan else turn.floor) for n, turn in failing]
        return XRay(
            title=title_of(self.transcript, self.mask, 100),
            findings=list(advise(self.actual, compactions, followed))[:MOST_FINDINGS],
            source=self.transcript.format,
            turns=len(self.tokens),
            tokens=self.total,
            budget=budget,
            reserve=self.reserve,
            encoding=self.counter.name or "your counting function",
            exact=self.exact,
            secrets_masked=not self.show_secrets,
            smallest_budget=max((one.budget for one in followed if one.budget), default=None),
            constraints=followed,
            compactions=compactions,
            timeline=timeline,
            heaviest=[self._item(place) for place in self.heaviest],
            unfit=unfit,
            skipped=[shorten(self.mask(line), 400) for line in self.skipped],
            notes=[self.mask(note) for note in self.notes + notes],
            actual=self.actual,
        )

    def _masker(self, labels: list[str]) -> Masker:
        """Mask the conversation as a whole, so that a secret's echo in another turn goes too.

        That is slow. So of a turn that no report quotes, it is given only what matters: each
        secret, under a name that marks it as one, and the end, which may ask for another.
        """
        texts = []
        reach = None
        if self.total > MOST_SEARCHED:
            reach = MOST_SEARCHED // len(self.tokens) + QUESTION
            self.notes.append(
                f"In so long a log, a secret that is more than {reach:,} characters into a reply "
                "or a tool's result is masked there, but its echoes may not be."
            )
        for place, message in enumerate(self.transcript.messages):
            text = _written(message)
            is_quoted = message.is_request or is_summary(message) or place in self.heaviest
            if not is_quoted and not message.is_system:
                named = [f'password: "{value}"' for value in secrets_in(text[:reach])]
                ending = message.text[-QUESTION:] if message.role == "assistant" else ""
                text = "\n".join([*named, ending])
            texts.append(text)
        texts += [self.transcript.title, *labels]
        safe = dict(zip(texts, mask_together(texts), strict=True))

        def mask(text: str) -> str:
            return masked(safe.get(text, text))

        return cache(mask)

    def _compactions(self, rules: list[Rule]) -> list[Compaction]:
        compactions = []
        gone: set[int] = set()
        turns = [call.turn for call in self.actual.calls]
        sizes = [None, *(call.tokens for call in self.actual.calls), None]
        blank = "lost" if self.transcript.format in NO_HIDDEN_SUMMARY else "unknown"
        for place in self.transcript.compactions:
            gone.update(self.transcript.dropped.get(place, range(place)))
            survivals = [
                self.rules.survival(number, rule, place, gone, blank)
                for number, rule in enumerate(rules, 1)
                if rule.said < place
            ]
            has_summary = any(map(is_summary, self.transcript.messages[place : place + 1]))
            summary = self.tokens[place] if has_summary else None
            earlier = bisect_left(turns, place + 1)  # How many calls came before it.
            before, after = sizes[earlier : earlier + 2]
            size = self.transcript.compacted_from.get(place)
            compactions.append(Compaction(place + 1, summary, survivals, before, after, size))
        return compactions

    def _item(self, place: int) -> Item:
        message = self.transcript.messages[place]
        text = shorten(" ".join(self.mask(_written(message)).split()), 80)
        tool = self.asked.get(place, {}).get("name")
        return Item(place + 1, message.role, tool, self.tokens[place], text, message.is_loaded)


def _written(message: Message) -> str:
    calls = [f"{c['function']['name']}({c['function']['arguments']})" for c in message.calls]
    return "\n".join([message.text, *calls])
