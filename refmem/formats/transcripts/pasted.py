"""A conversation copied out of a chat window, in which a label starts each turn."""

import re
from typing import NamedTuple

from refmem.formats.transcripts.builder import Builder
from refmem.formats.transcripts.transcript import Transcript

CLEAR = {"user": "user", "human": "user", "system": "system"} | dict.fromkeys(
    ("assistant", "ai", "chatgpt", "claude", "gemini", "copilot"), "assistant"
)
# These also start ordinary lines ("Model: T-800"), so they count only where no clear label does.
VAGUE = dict.fromkeys(("you", "me", "customer", "prompt", "q"), "user") | dict.fromkeys(
    ("gpt", "bot", "chatbot", "agent", "model", "response", "a"), "assistant"
)
ROLES = CLEAR | VAGUE
STAMP = r"(?:[\[(]\d[^\n\])]{0,40}[\])][ \t]?)?"
LABEL = re.compile(
    rf"""^[ \t]{{0,3}}{STAMP}(?P<heading>\#{{1,6}}[ ])?(?P<bold>\*\*|__)?
    (?P<who>{"|".join(ROLES)})(?P<said>[ ]said)?[ \u00a0]?{STAMP}
    (?:[:\uff1a](?P=bold)|(?P=bold)[ ]?[:\uff1a]|[:\uff1a]
      |(?(bold)(?P=bold)|(?(heading)|(?!)))[ \t]*+$)""",
    re.IGNORECASE | re.ASCII | re.MULTILINE | re.VERBOSE,
)
FENCE = re.compile(r"^(?:[^\n`:]{1,60}:\**)?[ \t]*+(`{3,}+|~{3,}+)([^\n`]*+)$", re.MULTILINE)


class _Label(NamedTuple):
    start: int
    end: int
    who: str
    said: bool


def read_pasted(text: str) -> Transcript | None:
    """None if no line starts with a label."""
    builder = Builder()
    found = [_Label(*m.span(), m["who"].lower(), bool(m["said"])) for m in LABEL.finditer(text)]
    labels = _speakers(_outside(found, _fences(text, builder)) or found)
    roles = [ROLES[label.who] for label in labels]
    if not any(label.who in CLEAR for label in labels) and len(set(roles)) < 2:
        return None
    if set(roles) == {"system"}:
        return None
    for label, role, end in zip(
        labels, roles, [*(label.start for label in labels[1:]), len(text)], strict=True
    ):
        said = text[label.end : end].strip().removesuffix("\n---").rstrip()
        builder.add({"role": role, "content": said or None})
    _note_doubts(text, labels, builder)
    above = [line for line in text[: labels[0].start].split("\n") if line.strip(" \t-=`\ufeff")]
    builder.skip("lines between the title and the first turn", count=len(above[1:]))
    return builder.finish("text", title=above[0].strip("#* \t\ufeff") if above else "")


def _fences(text: str, builder: Builder) -> list[tuple[int, int]]:
    """Where the code blocks are. A fence that is never closed hides nothing."""
    spans, unclosed, opening = [], [], None
    for fence in FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and fence[0].strip() == fence[1]:
            spans.append((opening.start(1), fence.end()))
            opening = None
        elif fence[1] == opening[1]:  # It names a language, so it opens another block.
            unclosed.append(opening.start())
            opening = fence
    if unclosed := unclosed + ([opening.start()] if opening else []):
        where = f"first at line {_line(text, unclosed[0])}"
        builder.skip(f"code fences that never close, read as text ({where})", count=len(unclosed))
    return spans


def _outside(labels: list[_Label], spans: list[tuple[int, int]]) -> list[_Label]:
    kept, ahead = [], spans[::-1]
    for label in labels:
        while ahead and ahead[-1][1] <= label.start:
            ahead.pop()
        if not ahead or label.start < ahead[-1][0]:
            kept.append(label)
    return kept


def _speakers(labels: list[_Label]) -> list[_Label]:
    """For each role, the labels of the surest kind that it has: "said", clear, then vague."""
    surest: dict[str, tuple[bool, bool]] = {}
    for label in labels:
        role = ROLES[label.who]
        surest[role] = max(surest.get(role, (False, False)), _sureness(label))
    return [label for label in labels if _sureness(label) == surest[ROLES[label.who]]]


def _sureness(label: _Label) -> tuple[bool, bool]:
    return label.said, label.said or label.who in CLEAR


def _note_doubts(text: str, labels: list[_Label], builder: Builder) -> None:
    if late := [label for label in labels[1:] if label.who == "system"]:
        where = f"first at line {_line(text, late[0].start)}"
        builder.skip(f"'System:' lines after the start, read as turns ({where})", count=len(late))
    for role in ("user", "assistant"):
        if len(labels) > 1 and all(ROLES[label.who] != role for label in labels):
            doubt = f"turns that may hide the {role}'s, as no line starts with '{role.title()}:'"
            builder.skip(doubt, count=len(labels))


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
