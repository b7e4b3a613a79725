"""Pictures of refmem's records, in HTML. They hold no logic of their own.

Every view reads without its styles, which GitHub drops, and without colour. Text takes the
page's own colour, and fills are translucent, so one view suits light and dark themes.
"""

import html
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from refmem import defaults, wire
from refmem.context import Context
from refmem.ledger import Entry
from refmem.messages import Message
from refmem.tokens import LOCAL, Counter, encode, render_prompt

BLUE, ORANGE, GREEN, PURPLE, GREY = "#3d8bd466", "#e69f0066", "#009e7366", "#cc79a766", "#8888883d"
RULED = "1px solid #88888866"
MARKS = {
    "kept": "● kept",
    "clipped": "◐ clipped",
    "compacted": "◇ compacted",
    "dropped": "○ dropped",
}


class Html(str):
    """Markup that is safe to show. Any other string is escaped on its way into a view."""

    def _repr_html_(self) -> str:
        # The classes stop MathJax from reading "$5 or $6" as a formula.
        return f'<div class="refmem tex2jax_ignore mathjax_ignore">{self}</div>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text("<refmem view>")


def join(*pieces: object) -> Html:
    return Html("".join(p if isinstance(p, Html) else _escape(str(p)) for p in pieces))


def tag(name: str, *pieces: object, style: str = "", role: str = "") -> Html:
    attributes = (f' style="{style}"' if style else "") + (f' role="{role}"' if role else "")
    return Html(f"<{name}{attributes}>{join(*pieces)}</{name}>")


def _escape(text: str) -> str:
    return html.escape(wire.encodable(text)).replace("\0", "␀")


def shorten(text: str, limit: int = 160) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def note(*pieces: object, colour: str = GREY) -> Html:
    style = f"border-left:5px solid {colour[:7]};background:{colour[:7]}1f;padding:6px 10px"
    return tag("div", *pieces, style=f"{style};margin:4px 0;line-height:1.45")


def small(*pieces: object) -> Html:
    return tag("div", *pieces, style="font-size:0.9em;opacity:0.85;line-height:1.4")


def pre(text: str) -> Html:
    return tag("pre", text, style="white-space:pre-wrap;line-height:1.35;margin:4px 0")


def details(summary: str, body: Html) -> Html:
    return tag("details", tag("summary", summary, style="cursor:pointer"), body)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """A table. Fractions are shown to two places."""
    style = f"text-align:left;padding:3px 10px;border-bottom:{RULED};vertical-align:top"

    def line(name: str, cells: Sequence[object]) -> Html:
        shown = [f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells]
        return tag("tr", *(tag(name, cell, style=style) for cell in shown))

    body = tag("tbody", *(line("td", row) for row in rows))
    layout = "border-collapse:collapse;margin:4px 0;line-height:1.35;table-layout:auto"
    return tag("table", tag("thead", line("th", header)), body, style=layout)


def columns(panes: Mapping[str, Html]) -> Html:
    style = f"flex:1 1 220px;min-width:0;border:{RULED};padding:6px 10px;overflow-wrap:anywhere"
    boxes = (tag("div", tag("b", title), body, style=style) for title, body in panes.items())
    return tag("div", *boxes, style="display:flex;flex-wrap:wrap;gap:8px;line-height:1.45")


def meter(share: float, colour: str = BLUE) -> Html:
    fill = tag("div", style=f"width:{share:.0%};height:1.1em;background:{colour[:7]}")
    return tag("div", fill, style=f"background:{GREY};flex:1;min-width:80px")


def gauge(choice: Mapping[str, float], lead_in: str = "") -> Html:
    """A bar for each option, and the likeliest one in words."""
    best = max(choice, key=choice.__getitem__)
    rows = [
        tag(
            "div",
            tag("span", option, " ", tag("b", f"{share:.0%}"), style="flex:0 0 11em"),
            meter(share, BLUE if option == best else GREY),
            style="display:flex;gap:8px;align-items:center;margin:2px 0",
        )
        for option, share in choice.items()
    ]
    said = tag("div", f"The model says: “{lead_in} " if lead_in else "The model says: “",
               tag("b", best), "”")  # fmt: skip
    method = small(f"Measured from {choice.method}.") if hasattr(choice, "method") else ""
    return tag("div", said, *rows, method, style="max-width:640px;line-height:1.5")


def bullets(items: Iterable[object], empty: str = "Empty.") -> Html:
    listed = [tag("li", item) for item in items]
    return tag("ul", *listed, style="margin:4px 0;padding-left:18px") if listed else small(empty)


def said(message: Message) -> str:
    """A message on one line, tool calls included."""
    calls = [f"calls {c['function']['name']}({c['function']['arguments']})" for c in message.calls]
    return " ".join([message.text, *calls]).strip()


def conversation(messages: Iterable[Mapping[str, Any]]) -> Html:
    rows = [(n, m["role"], shorten(said(Message(m)), 400)) for n, m in enumerate(messages, 1)]
    return table(["Turn", "Role", "Message"], rows)


def entry_text(entry: Entry) -> Html:
    style = "opacity:0.7;text-decoration:line-through" if not entry.sent else ""
    text = tag("span", shorten(said(entry.message)), style=style)
    return join(tag("b", entry.message.role), " ", text)


def ledger(entries: Iterable[Entry]) -> Html:
    def status(entry: Entry) -> Html:
        return tag("span", MARKS[entry.status], style="white-space:nowrap")

    rows = [(e.source, entry_text(e), e.tokens, status(e), e.reason) for e in entries]
    return table(["Source", "Message", "Tokens", "Status", "Reason"], rows)


def window_bar(context: Context) -> Html:
    """What fills the window, as a bar and in words."""
    counter = Counter(context.encoding)
    shares = dict.fromkeys(
        ["system", "tools", "pinned", "loaded", "conversation", "tool results"], 0
    )
    for message in context.messages:
        shares[_kind(message)] += counter.message(message)
    shares["tools"] = counter.tools(context.tools)
    shares["reply"] = context.reserve + counter.overhead(None)
    shares["free"] = context.budget - sum(shares.values())
    colours = dict(
        zip(shares, [PURPLE, GREEN, ORANGE, PURPLE, BLUE, GREEN, GREY, "none"], strict=True)
    )
    style = f"overflow:hidden;white-space:nowrap;text-align:center;border-right:{RULED};min-width:0"
    used = {kind: tokens for kind, tokens in shares.items() if tokens > 0}
    bar = [
        tag(
            "span",
            f"{kind} " if tokens > context.budget / 12 else "",
            style=f"flex:{tokens} 1 0;background:{colours[kind]};{style}",
        )
        for kind, tokens in used.items()
    ]
    words = " · ".join(f"{kind} {tokens}" for kind, tokens in used.items())
    total = f"{'' if context.exact else 'About '}{context.tokens} of {context.budget} tokens"
    frame = f"display:flex;border:{RULED};line-height:1.8;font-size:0.9em;margin-top:4px"
    return join(tag("div", *bar, style=frame), small(tag("b", total), f": {words}"))


def _kind(message: Message) -> str:
    if message.role in wire.SYSTEM_ROLES:
        return "system"
    if "loaded" in message:
        return "loaded"
    return (
        "pinned" if message.pinned else {"tool": "tool results"}.get(message.role, "conversation")
    )


def holds(context: Context, text: str) -> bool:
    """Whether a text is in the window, word for word."""
    return any(text in message.text for message in context.messages)


def constraint(text: str, present: bool) -> Html:
    verdict = "✓ Present" if present else "✗ Gone"
    return note(tag("b", verdict), f": “{text}”", colour=GREEN if present else ORANGE)


def prompt(context: Context) -> Html:
    return pre(render_prompt(context.messages, tools=context.tools))


def token_strip(text: str) -> Html:
    """A text with a box round each token."""
    encoding = defaults.encoding(LOCAL)
    tokens = [encoding.decode_single_token_bytes(token) for token in encode(text, encoding)]
    style = f"border:{RULED};padding:1px 2px;margin-right:2px;white-space:pre;display:inline-block"
    boxes = [
        tag("code", token.decode(errors="backslashreplace").replace("\n", "↵"),
            style=f"{style};color:inherit;background:{(BLUE, ORANGE)[number % 2]}")
        for number, token in enumerate(tokens)
    ]  # fmt: skip
    total = small(f"{len(text)} characters, {len(tokens)} tokens")
    return join(tag("div", *boxes, style="line-height:1.7"), total)


def flow(*steps: str) -> Html:
    """Boxes joined by arrows. A step is a title, then optionally a line break and its detail."""
    style = f"border:{RULED};background:{GREY};border-radius:6px;padding:6px 10px;flex:1 1 0"
    pieces = []
    for step in steps:
        title, _, detail = step.partition("\n")
        pieces += [tag("span", " → "), tag("div", tag("b", title), small(detail), style=style)]
    return tag("div", *pieces[1:], style="display:flex;gap:6px;align-items:center;margin:6px 0")


def source(*functions: Callable[..., Any]) -> Html:
    """The real source of some of refmem's functions."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    code = "\n".join(inspect.cleandoc("\n" + inspect.getsource(f)) + "\n" for f in functions)
    path = functions[0].__module__.replace(".", "/") + ".py"
    coloured = Html(highlight(code, PythonLexer(), HtmlFormatter()))  # Jupyter styles its classes.
    return join(small(f"From {path}:"), coloured)
