"""An X-ray as HTML: a view for a notebook, and a page that stands alone."""

from refmem.analysis.xray import words
from refmem.analysis.xray.findings import Findings
from refmem.support.markup import BLUE, Html, join, note, shorten, small, table, tag

# Neighbours differ in lightness as well as hue, and each shows on both white and black.
COLOURS = {"fixed": "#9aa0a6", "unrecorded": "#9aa0a6", "system": "#6b7280", "injected": "#cc79a7"}
COLOURS |= {"user": "#f0e442", "assistant": "#2f7fc1", "tool": "#e69f00"}
LEFT = 72  # The plot's place in the chart, in the chart's own units.
WIDE = 880
FLOOR = 280
TALL = 250
MOST_STEPS = 1000
MOST_CUTS = 20  # More lines would hide the chart, so those with no label become ticks.
HEAD = Html("""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root {color-scheme: light dark; print-color-adjust: exact}
body {font: 15px/1.45 system-ui, sans-serif; max-width: 1000px; margin: 24px auto; padding: 0 16px}
</style>""")


def page(xray: Findings) -> str:
    head = tag("head", HEAD, tag("title", words.heading(xray)))
    return f'<!doctype html>\n<html lang="en">{head}{tag("body", tag("main", view(xray)))}</html>\n'


def view(xray: Findings) -> Html:
    pieces = [tag("h2", words.heading(xray), style="font-size:1.35em;margin:8px 0 2px")]
    pieces.append(small(words.visible(" ".join(words.facts(xray)))))
    for headline, *more in (map(words.visible, lines) for lines in words.verdicts(xray)):
        pieces.append(note(tag("b", headline), *map(small, more), colour=BLUE))
    title, windows, _ = words.chart(xray)
    bodies = {title: _chart(xray)} if windows else {}
    bodies |= {title: join(*map(_block, blocks)) for title, blocks in words.sections(xray).items()}
    for title, body in bodies.items():
        pieces.append(tag("h3", title, style="font-size:1.1em;margin:22px 0 4px"))
        pieces.append(tag("div", body, style="overflow-x:auto"))
    return tag("div", *pieces, style="overflow-wrap:break-word")


def _block(block: words.Block) -> Html:
    if isinstance(block, str):
        return tag("div", words.visible(block), style="margin:3px 0")
    header, *rows = (list(map(words.visible, row)) for row in block)
    return table(header, rows)


def _chart(xray: Findings) -> Html:
    """Draw the windows as stacked bands, and beneath them a line for each constraint's life."""
    title, windows, top = words.chart(xray)
    stride = len(windows) // MOST_STEPS + 1
    steps = windows[::-stride][::-1]
    kinds = words.kinds_in(steps)
    shapes = []

    def x(turn: int) -> int:
        return LEFT + round(WIDE * (turn - 1) / xray.turns)

    def y(tokens: float) -> float:
        return round(FLOOR - TALL * tokens / top, 1)

    def line(path: str, style: str = "") -> None:
        shapes.append(f'<path d="{path}" fill="none" stroke="currentColor" {style}/>')

    def write(text: str, across: float, down: float, anchor: str = "") -> None:
        anchor = anchor or ("end" if across > LEFT + 0.8 * WIDE else "start")
        shapes.append(f'<text x="{across}" y="{down}" text-anchor="{anchor}">{join(text)}</text>')

    # Each band is drawn from the floor up, over the taller one before it.
    ends = [*(x(one.turn) for one in steps[1:]), LEFT + WIDE]
    for count in range(len(kinds), 0, -1):
        sizes = [sum((one.window or {}).get(kind, 0) for kind in kinds[:count]) for one in steps]
        edge = "".join(f"V{y(size)}H{end}" for size, end in zip(sizes, ends, strict=True))
        colour = COLOURS[kinds[count - 1]]
        shapes.append(f'<path d="M{x(steps[0].turn)} {FLOOR}{edge}V{FLOOR}Z" fill="{colour}"/>')

    for tokens in _round_numbers(top):
        line(f"M{LEFT} {y(tokens)}h{WIDE}", 'opacity="0.2"')
        write(f"{tokens:,}", LEFT - 6, y(tokens) + 4, "end")
    for turn in _round_numbers(xray.turns)[1:]:
        line(f"M{x(turn)} {FLOOR}v5")
        write(f"turn {turn:,}", x(turn), FLOOR + 18, "middle")
    for one in steps:
        if getattr(one, "cache_break", None):
            write("▼", x(one.turn), y(sum((one.window or {}).values())) - 2, "middle")
    free = 0  # Where there is room for the next compaction's label.
    for cut in xray.compactions:
        has_room = x(cut.turn) > free
        height = TALL + 10 if has_room or len(xray.compactions) <= MOST_CUTS else 4
        line(f"M{x(cut.turn)} {FLOOR}v-{height}", 'stroke-dasharray="4 3"')
        if has_room:
            change = f": {cut.before:,} → {cut.after:,}" if cut.before and cut.after else ""
            write("compacted" + ("" if xray.budget else change), x(cut.turn), y(top) - 14)
            free = x(cut.turn) + (220 if x(cut.turn) < WIDE / 2 else WIDE // 2)

    level = FLOOR + 24
    for number, rule in enumerate(xray.constraints[: words.LISTED], 1):
        lost = rule.lost_at["token_budget"] if xray.budget else rule.really_lost_at
        fate = f"✗ lost at turn {lost:,}: " if lost else ""
        level += 30
        end = x(lost or xray.turns + 1)
        line(f"M{x(rule.turn)} {level}H{end}", 'stroke-width="3" opacity=".5"')
        write(f"{number}. {fate}“{words.visible(shorten(rule.text, 90))}”", LEFT, level - 7)

    frame = f'viewBox="0 0 {LEFT + WIDE + 40} {level + 8}" role="img" aria-label="{title}"'
    style = "min-width:620px;width:100%;font-size:13px;fill:currentColor"
    svg = Html(f'<svg {frame} style="{style}">{"".join(shapes)}</svg>')
    keys = [
        join(tag("span", "■ ", style=f"color:{COLOURS[kind]}"), words.KINDS[kind][1], "\u2003")
        for kind in kinds
    ]
    return join(small(*keys, "▼ the cache broke" if ">▼<" in svg else ""), svg)


def _round_numbers(top: int) -> range:
    """Return up to seven round numbers, from 0 to `top`, to mark an axis with."""
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    return range(0, top + 1, next(step for step in steps if top / step < 7))
