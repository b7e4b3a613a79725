"""An X-ray in words: the sections that the terminal and the page share, and the terminal's layout.

A section is a list of blocks. A block is a paragraph, or a table whose first row is its header.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from refmem.analysis.xray.findings import Call, Compaction, Constraint, Findings, Moment
from refmem.support.markup import shorten

Block = str | list[list[str]]

KINDS = {  # Each with its letter in the terminal's chart.
    "fixed": ("S", "system, tools, pins and reply"),
    "unrecorded": ("?", "not in the file"),
    "system": ("S", "system prompt and tools"),
    "injected": ("H", "summaries and harness"),
    "user": ("U", "user"),
    "assistant": ("A", "assistant"),
    "tool": ("T", "tool results"),
}
FATES = {
    "kept": "✓ its turn stayed in the window",
    "verbatim": "✓ word for word",
    "reworded": "✓ in other words: “{}”",
    "unsure": "? perhaps: “{}”",
    "lost": "✗ lost",
    "unknown": "? its turn left, and the summary cannot be read",
}
POLICY_KEY = (
    "token_budget keeps the newest turns that fit, last_n the last six, and head_and_tail the "
    "first two and then the newest. A turn is one message, but a tool call and its results stay "
    "or go as one. The budgets are for token_budget, and a pin works under all three."
)
NO_RULES = "No standing rule was found in what the user said. Add one by its words, to follow it."
WIDTH = 100
BAR = 50
ROWS = 12
LISTED = 8  # The most lines of a list that can be as long as the file. The JSON has them all.
# Control characters, the marks that reorder or hide text, and halves of surrogate pairs.
UNSEEN = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ud800-\udfff\ufeff"
    r"\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    """Return a text on one line, with what would steer a terminal or a browser spelt out."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], " ".join(text.split()))


def heading(xray: Findings) -> str:
    return f"X-ray of “{visible(xray.title)}”" if xray.title else "X-ray"


def facts(xray: Findings) -> list[str]:
    size = f"{_count(xray.turns, 'turn')}, {'' if xray.exact else 'about '}{xray.tokens:,} tokens"
    reserve = f", with {xray.reserve:,} kept for the reply" if xray.reserve else ""
    how = f"replayed with a budget of {xray.budget:,}{reserve}" if xray.budget else "as it happened"
    return [f"{size} ({xray.source}), {how}.", *xray.notes]


def verdicts(xray: Findings) -> list[tuple[str, ...]]:
    """Return what a report opens with. Each is a headline, and then any lines that explain it."""
    if not xray.budget:
        return [
            (f"Turn {one.turn:,}: {one.title}", one.evidence, f"{one.remedy} Lesson {one.lesson}.")
            for one in xray.findings
        ] or [("Nothing stands out.",)]
    lost = [turn for one in xray.constraints if (turn := one.lost_at["token_budget"])]
    all_of = _count(len(xray.constraints), "constraint")
    loses = f"{len(lost)} of {all_of}, the first at turn {min(lost):,}" if lost else ""
    verdict = (
        f"Keeping the newest turns that fit loses {loses or f'none of {all_of}'}. "
        f"The smallest budget that keeps them all to the end is {xray.smallest_budget:,}."
        if xray.constraints
        else "No constraints to follow. Add one by its words, to see when it leaves the window."
    )
    unfit = f"{_count(len(xray.unfit), 'turn')} cannot be sent at all with this budget."
    real = "This is a “what if”. Leave out the budget to see what really happened."
    return [(verdict, unfit, real) if xray.unfit else (verdict, real)]


def caveats(xray: Findings) -> list[str]:
    basis = "The file records no usage, so every size is estimated from its messages."
    if xray.budget:
        basis = (
            "This replay is a simulation of your application. It shows what refmem's policies "
            "would have sent, and your application may have sent something else."
        )
    elif xray.actual.recorded:
        basis = "Window sizes, cache hits and billed tokens are recorded. What filled them is not."
    counts = f"Counts are estimates, made with {xray.encoding}. Your model may count differently."
    if xray.exact:
        counts = f"Counts are exact, if your model's vocabulary is {xray.encoding}."
    secrets = "Secrets are masked where their shape gives them away: check before you share this."
    rules = (
        "Finding rules is the weak step. In coding sessions it misses many, and most that it finds "
        "were meant for one task. Add or ignore any by its words."
    )
    return [basis, counts, rules, secrets if xray.secrets_masked else "Secrets are NOT masked."]


def chart(xray: Findings) -> tuple[str, Sequence[Moment | Call], int]:
    """Return the chart's title, its windows, and the size at its top."""
    if xray.budget:
        return "What fills the window, under token_budget", xray.timeline, xray.budget
    basis = "sizes recorded, shares estimated" if xray.actual.recorded else "estimated"
    top = max((call.tokens for call in xray.actual.calls), default=0)
    return f"The window at each call ({basis})", xray.actual.calls, max(top, 1)


def kinds_in(windows: Sequence[Moment | Call]) -> list[str]:
    return [kind for kind in KINDS if any((one.window or {}).get(kind) for one in windows)]


def sections(xray: Findings) -> dict[str, list[Block]]:
    rules = [f"{n}. “{shorten(one.text, 300)}”" for n, one in enumerate(xray.constraints, 1)]
    policies = [name for one in xray.constraints[:1] for name in one.lost_at]
    header = ["Constraint", "Turn", *policies, *["What would keep it"] * bool(policies)]
    fates = [[rule, *_fares(one)] for rule, one in zip(rules, xray.constraints, strict=True)]
    heaviest = [
        [f"{one.turn:,}", f"{one.tokens:,}", speaker, shorten(one.text, 56)]
        for one in xray.heaviest
        for speaker in ["harness" if one.injected else one.tool or one.role]
    ]
    unfit = [
        f"Turn {one.turn:,} needs a budget of {one.needs:,}."
        if one.needs
        else f"Turn {one.turn:,} is a tool result that answers no call."
        for one in xray.unfit
    ]
    found: dict[str, list[Block]] = {
        "Constraints": [[header, *fates], *[POLICY_KEY] * bool(policies)] if rules else [NO_RULES],
        "Real compactions": _compactions(xray, rules),
        **({} if xray.budget or not xray.actual.calls else _what_happened(xray)),
        "Heaviest items": _table(["Turn", "Tokens (est.)", "From", "It begins"], heaviest),
        "Turns that cannot be sent": _some(unfit),
        "What the reader skipped": _some(xray.skipped),
        "How to read this": [*caveats(xray)],
    }
    return {title: blocks for title, blocks in found.items() if blocks}


def _what_happened(xray: Findings) -> dict[str, list[Block]]:
    actual = xray.actual
    peak = max(actual.calls, key=lambda call: call.tokens)
    parts = [(KINDS[kind][1], peak.window[kind]) for kind in kinds_in([peak])]
    parts += [(f"· {tool}", n) for tool, n in Counter(peak.tools).most_common(5)]
    shares = [[name, f"{size:,}", f"{size / peak.tokens:.0%}"] for name, size in parts]
    files = [
        [shorten(one.path[::-1], 72)[::-1], f"{len(one.turns):,}", f"{one.tokens:,}"]
        for one in actual.rereads
    ]
    breaks = [
        [f"{call.turn:,}", f"{call.tokens - call.cached:,}", call.cache_break]
        for call in actual.calls
        if call.cache_break
    ]
    sent = sum(call.tokens for call in actual.calls)
    cost = "Give --prices to see the cost."
    if actual.cost is not None:
        cost = f"At your prices, that cost {actual.cost:,.2f}."
    bill = (
        f"{_count(len(actual.calls), 'call')} sent {sent:,} tokens and got "
        f"{actual.billed['output']:,} back. The cache served "
        f"{actual.billed['cache_read'] / max(sent, 1):.0%} of what was sent. {cost}"
    )
    basis = "recorded" if actual.recorded else "estimated, with no cache"
    return {
        f"The fullest window: {peak.tokens:,} tokens, at turn {peak.turn:,}": [
            [["What filled it", "Tokens (est.)", "Share"], *shares]
        ],
        "Files read again and again": _table(["File", "Reads", "Tokens (est.)"], files),
        f"Cache and cost ({basis})": [
            bill,
            *_table(["Cache broke at turn", "Tokens missed", "It came after"], breaks),
        ],
    }


def _fares(one: Constraint) -> list[str]:
    again = f", and again at {', '.join(map(str, one.repeated_at[:3]))}" if one.repeated_at else ""
    said = f"{one.turn:,}{again}{' (you added it)' if one.added else ''}"
    if not one.lost_at:
        return [said]
    pin = f"A pin on turn {one.turn:,} ({one.pin_tokens:,} tokens)"
    if not any(one.lost_at.values()):
        remedy = "Nothing more is needed."
    elif not one.lost_at["token_budget"]:
        remedy = f"{pin}, or the" if one.pin_fits else "The"
        remedy += " token_budget policy."
    elif one.pin_fits:
        remedy = f"{pin}, or a budget of {one.budget:,}."
    else:
        remedy = f"A budget of {one.budget:,}. {pin} would not fit."
    fates = [f"✗ lost at turn {turn:,}" if turn else "✓ kept" for turn in one.lost_at.values()]
    return [said, *fates, remedy]


def _compactions(xray: Findings, rules: list[str]) -> list[Block]:
    """A sliding window is cut at every turn. Of too many, list those that first lost a rule."""
    losses = {one.really_lost_at for one in xray.constraints}
    chosen = sorted(xray.compactions, key=lambda one: one.turn not in losses)[:LISTED]
    chosen.sort(key=lambda one: one.turn)
    blocks = [block for one in chosen for block in _compaction(xray, one, rules)]
    return blocks + _some(xray.compactions)[LISTED:]


def _compaction(xray: Findings, one: Compaction, rules: list[str]) -> list[Block]:
    line = f"Before turn {one.turn:,}, your application compacted. The file has no summary."
    if one.summary_tokens is not None:
        line = f"At turn {one.turn:,}, a summary of about {one.summary_tokens:,} tokens took over."
    if one.before and one.after:
        about = "" if xray.actual.recorded else "about "
        line += f" The window went from {about}{one.before:,} tokens to {one.after:,}."
    rows = [
        [rules[s.constraint - 1], FATES[s.fate].format(shorten(s.closest))] for s in one.constraints
    ]
    return [line, [["Constraint", "Afterwards"], *rows]] if rows else [line]


def _table(header: list[str], rows: list[list[str]]) -> list[Block]:
    return [[header, *rows[:LISTED]], *_some(rows)[LISTED:]] if rows else []


def _some(blocks: Sequence[Any]) -> list[Any]:
    more = len(blocks) - LISTED
    return [*blocks[:LISTED], *[f"And {more:,} more, which the JSON lists."] * (more > 0)]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def text(xray: Findings) -> str:
    """Lay an X-ray out for a terminal."""
    lines = [heading(xray), *map(_wrap, facts(xray))]
    for headline, *more in verdicts(xray):
        lines += ["", _wrap(headline), *(_wrap(line, 5) for line in more)]
    title, windows, top = chart(xray)
    if windows:
        step = -(-len(windows) // ROWS)
        lines += ["", title, *(_bar(one, top) for one in windows[::-step][::-1])]
        lines.append(_wrap(" · ".join(" ".join(KINDS[kind]) for kind in kinds_in(windows))))
    for title, blocks in sections(xray).items():
        lines += ["", title, *(_wrap(b) if isinstance(b, str) else _columns(b) for b in blocks)]
    lines += ["", "For a page with a chart, to keep or share, add --html xray.html."]
    return "\n".join(lines)


def _bar(moment: Moment | Call, top: int) -> str:
    bar = ""
    used = 0
    for kind in kinds_in([moment]):
        used += (moment.window or {})[kind]
        bar = bar.ljust(round(BAR * used / top), KINDS[kind][0])
    return f"  turn {moment.turn:<7,}" + (f"|{bar:<{BAR}}| {used:,}" if used else "cannot be sent")


def _columns(table: list[list[str]]) -> str:
    """Lay out a table in columns or, if it is too wide, with a line for each cell."""
    header, *rows = cells = [list(map(visible, row)) for row in table]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    if sum(widths) <= WIDTH:
        return "\n".join("  " + "".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    lines = []
    for first, *rest in rows:
        named = zip(header[1:], rest, strict=True)
        lines += [_wrap(first), *(_wrap(f"{name}: {cell}", 5) for name, cell in named)]
    return "\n".join(lines)


def _wrap(line: str, indent: int = 2) -> str:
    return textwrap.indent(textwrap.fill(visible(line), WIDTH - indent), " " * indent)
