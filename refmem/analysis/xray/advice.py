"""The few things in an X-ray that are most worth acting on, the gravest first."""

from collections.abc import Iterator
from itertools import pairwise

from refmem.analysis.xray.findings import Actual, Compaction, Constraint, Finding
from refmem.support.markup import shorten

LARGE = 0.2  # Of the fullest window.
MODEL = "01 · The model remembers nothing"
WINDOW = "02 · The window is bounded"
WORKING = "04 · Working memory"
COMPACTION = "05 · Compaction"


def advise(actual: Actual, cuts: list[Compaction], rules: list[Constraint]) -> Iterator[Finding]:
    if lost := [(one.really_lost_at, one.turn, one.text) for one in rules if one.really_lost_at]:
        turn, said, text = min(lost)
        has_summary = any(one.turn == turn and one.summary_tokens for one in cuts)
        why = "No sentence of the summary says so." if has_summary else "That turn was dropped."
        proof = f"At turn {said:,} you said “{shorten(text)}” {why}"
        which = f"{len(lost)} of your {len(rules)} rules" if len(rules) > 1 else "your rule"
        title = f"Compaction lost {which}"
        remedy = "Pin the rule, or put it in a file that every call loads, such as AGENTS.md."
        yield Finding(turn, title, proof, remedy, COMPACTION)
    if not actual.calls:
        return
    for last, call in pairwise(actual.calls):
        explained = any(last.turn < one.turn <= call.turn for one in cuts)
        messages = last.tokens - last.window["unrecorded"]  # Only these can leave.
        if last.tokens - call.tokens > max(0.4 * messages, 0.1 * last.tokens) and not explained:
            fell = f"It fell from {last.tokens:,} tokens to {call.tokens:,}."
            title = "The window shrank, and the file does not say why"
            remedy = "Say again what still matters, or keep it in a file."
            yield Finding(call.turn, title, fell, remedy, WINDOW)
            break
    peak = max(actual.calls, key=lambda call: call.tokens)
    whole = f"of the {peak.tokens:,} tokens in the fullest window"
    for tool, size in sorted(peak.tools.items(), key=lambda pair: -pair[1])[:1]:
        if size > LARGE * peak.tokens:
            title = f"Results of {tool} filled {size / peak.tokens:.0%} of the window"
            remedy = "Ask for less at a time, clear old results, or let a subagent explore."
            yield Finding(peak.turn, title, f"They took about {size:,} {whole}.", remedy, WORKING)
    if (size := peak.window["unrecorded"]) > LARGE * peak.tokens:
        title = f"{size / peak.tokens:.0%} of the window is not in the file"
        what = "are the system prompt, tool definitions, or history from before the file begins"
        remedy = "Turn off the tools that you do not use, and shorten the files that always load."
        yield Finding(peak.turn, title, f"About {size:,} {whole} {what}.", remedy, MODEL)
    # A break at a compaction is unavoidable.
    if breaks := [call for call in actual.calls if call.cache_break not in (None, "a compaction")]:
        worst = max(breaks, key=lambda call: call.tokens - call.cached)
        title = f"The cache broke at {len(breaks):,} of {len(actual.calls):,} calls"
        missed = f"At worst, {worst.tokens - worst.cached:,} tokens were paid for afresh"
        remedy = "Keep the start of the prompt the same, and compact before a long pause."
        yield Finding(worst.turn, title, f"{missed}, after {worst.cache_break}.", remedy, WINDOW)
    for file in actual.rereads[:1]:
        title = f"One file was read {len(file.turns):,} times"
        proof = f"Reading {file.path}, whole or in part, took about {file.tokens:,} tokens."
        remedy = "Note what matters on a scratchpad, and fetch only that."
        yield Finding(file.turns[2], title, proof, remedy, WORKING)
