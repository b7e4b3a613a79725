"""`choose` for a model whose reply we cannot start for it: a multiple-choice question.

A letter stands for a whole option, so options may share their first words. Models favour some
letters and places, so the question is asked with every option in every place.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from refmem.errors import RefmemError
from refmem.messages import Message, Messages
from refmem.models.hosted.service import sendable
from refmem.protocols import Choice, checked_options

SAMPLES = 12
ANSWER_TOKENS = 1024  # The answer is one letter. The rest is room for a model that thinks first.
DECORATION = " \n\t*_`'\"()[].:"


@dataclass(frozen=True)
class Ballot:
    """The question, with the options in one order."""

    conversation: list[Message]
    lead_in: str
    options: dict[str, str]  # By letter.

    @property
    def messages(self) -> list[Message]:
        ask = "Which of these is your reply?"
        if self.lead_in:
            ask = f'Your reply begins: "{self.lead_in}". Which of these comes next?'
        lines = [f"{letter}. {option.strip()}" for letter, option in self.options.items()]
        question = "\n".join([ask, *lines, "Answer with the letter alone."])
        return [*self.conversation, Message(role="user", content=question)]

    def named(self, answer: str) -> str | None:
        """The option in "B", "B. staging" or "staging". Prose is not searched: it may say "not"."""
        said = answer.rpartition("</think>")[2].strip(DECORATION)
        said = re.sub(r"(?i)^(the )?answer( is|:)", "", said).strip(DECORATION)
        if said in self.options:
            return self.options[said]
        matches = [
            option
            for letter, option in self.options.items()
            if _bare(said) == _bare(option)
            or (said[:1] == letter and said[1:2] in DECORATION and _bare(said[1:]) == _bare(option))
        ]
        return matches[0] if len(matches) == 1 else None


def ballots(messages: Messages, options: Sequence[str], lead_in: str) -> list[Ballot]:
    """One ballot for each rotation. They are sorted first, so the caller's order has no say."""
    ordered, conversation = sorted(checked_options(options)), sendable(messages)
    if len(ordered) > len(LETTERS):
        raise RefmemError(f"There are {len(ordered)} options. Give a hosted model 26 at most.")
    orders = [ordered[start:] + ordered[:start] for start in range(len(ordered))]
    return [
        Ballot(conversation, lead_in.strip(), dict(zip(LETTERS, order, strict=False)))
        for order in orders
    ]


def sample(papers: list[Ballot], options: Sequence[str], ask: Callable[[Ballot], str]) -> Choice:
    """Count answers. Every ballot is used equally often, so there may be more than SAMPLES."""
    asked = papers * math.ceil(SAMPLES / len(papers))
    answers = [ask(ballot) for ballot in asked]
    votes = Counter(ballot.named(answer) for ballot, answer in zip(asked, answers, strict=True))
    if votes[None] == len(asked):
        raise RefmemError(
            f"None of {len(asked)} samples named an option. The last was {answers[-1][:80]!r}. "
            "Reword the options or the lead-in, or use another model."
        )
    spoilt = f" ({votes[None]} named no option)" if votes[None] else ""
    method = f"{len(asked)} samples{spoilt}, because the service gave no probabilities"
    return Choice({option: votes[option] for option in options}, method)


def _bare(text: str) -> str:
    return text.strip(DECORATION).casefold()
