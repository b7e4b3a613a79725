"""Build the static edition from the saved notebooks and the docs: python tools/build_site.py [DIR]

It needs no kernel, and its pages need no network. A file of the repository that a page links to
becomes a page too. A broken link or anchor, or a widget with no still view, fails the build.
"""

import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from html import escape, unescape
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import mistune
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.util import ClassNotFound

ROOT = Path(__file__).resolve().parents[1]
MARK = ".refmem-site"  # Only a folder that holds this file is ever replaced.
PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".svg"}
WIDGET = "application/vnd.jupyter.widget-view+json"
# What is left of a widget without its view: <Inspector>, <refmem view> or IntSlider(value=3).
WIDGET_TEXT = re.compile(r"<([A-Z]\w*|refmem view)>$|(\w*(Box|Slider)|Dropdown|interactive)\(")
STYLE = """
body {margin: 0; display: flex; font: 16px/1.55 system-ui, sans-serif; color: #1c1e21;
  background: #fff}
nav.all {flex: 0 0 17rem; box-sizing: border-box; padding: 1rem; background: #f5f6f8;
  font-size: .9rem; position: sticky; top: 0; height: 100vh; overflow-y: auto}
nav.all a {display: block; padding: .15rem 0; text-decoration: none}
nav.all a[aria-current] {font-weight: 700; color: inherit}
nav.all h2 {font-size: 1em; margin: 1rem 0 .2rem}
nav.turn {display: flex; justify-content: space-between; gap: 2rem; margin-top: 3rem}
main {min-width: 0; max-width: 54rem; flex: 1; padding: 1rem 2rem 3rem; overflow-wrap: break-word}
a {color: #0b5cad}
h1, h2, h3 {line-height: 1.25}
img {max-width: 100%}
pre, code {font: .9em/1.45 ui-monospace, monospace}
pre {overflow-x: auto; margin: 0}
.code {background: #f5f6f8; padding: .6rem .8rem; margin: .8rem 0; border-radius: 4px}
.output {margin: .6rem 0 1rem; font-size: .92rem; overflow-x: auto}
.output > pre {white-space: pre-wrap}
table {border-collapse: collapse}
main > table {display: block; overflow-x: auto}
th, td {border-bottom: 1px solid #ddd; padding: .3rem .7rem; text-align: left; vertical-align: top}
blockquote {margin: 1rem 0; padding-left: 1rem; border-left: 4px solid #ddd}
@media (max-width: 50rem) {
  body {flex-direction: column-reverse}
  nav.all {position: static; height: auto; flex: none}
  main {padding: 1rem}
}
"""


def coloured(text: str, language: str, *, numbered: bool = False) -> str:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    marked = highlight(text, lexer, HtmlFormatter(nowrap=True))
    if numbered:  # So that a link may end in #L12, as on GitHub.
        lines = enumerate(marked.split("\n"), 1)
        marked = "\n".join(f'<span id="L{number}"></span>{line}' for number, line in lines)
    return f'<pre class="code">{marked}</pre>'


class Prose(mistune.HTMLRenderer):
    """Markdown with coloured code, and with the anchors that GitHub gives to headings."""

    def __init__(self) -> None:
        super().__init__(escape=False)
        self.seen: Counter[str] = Counter()

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        words = unescape(re.sub(r"<[^>]*>", "", text))
        name = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        anchor = f"{name}-{self.seen[name]}" if self.seen[name] else name
        self.seen[name] += 1
        return f'<h{level} id="{anchor}">{text}</h{level}>\n'

    def block_code(self, code: str, info: str | None = None) -> str:
        return coloured(code, (info or "").partition(" ")[0])


class Site:
    def __init__(self, root: Path, out: Path) -> None:
        self.root, self.out = root.resolve(), out.resolve()
        self.home = self.root / "README.md"
        self.lessons = sorted(self.root.glob("notebooks/[0-9][0-9]-*.ipynb"))
        self.manual = sorted(self.root.glob("docs/*.md"))
        self.sources = [self.home, *self.lessons, *self.manual]
        self.titles = {source: title(source) for source in self.sources}
        self.problems: list[str] = []

    def build(self) -> list[str]:
        """Write every page, and return what is wrong with them."""
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / MARK).touch()
        colours = HtmlFormatter().get_style_defs(".code")
        (self.out / "style.css").write_text(colours + STYLE, encoding="utf-8")
        for source in self.sources:  # The list grows as links are found.
            target = self.target(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.suffix in PICTURES:
                shutil.copyfile(source, target)
            else:
                target.write_text(self.page(source), encoding="utf-8")
        return self.problems + list(broken_links(self.out))

    def target(self, source: Path) -> Path:
        path = self.out / source.relative_to(self.root)
        if source.is_dir() or source.name == "README.md":
            return (path if source.is_dir() else path.parent) / "index.html"
        if source.suffix in (".md", ".ipynb"):
            return path.with_suffix(".html")
        return path if source.suffix in PICTURES else path.with_name(f"{path.name}.html")

    def address(self, target: Path, here: Path) -> str:
        return quote(Path(os.path.relpath(target, self.target(here).parent)).as_posix())

    def link(self, source: Path, here: Path, form: str = "{}") -> str:
        current = ' aria-current="page"' if source == here else ""
        label = form.format(escape(self.titles[source]))
        return f'<a href="{self.address(self.target(source), here)}"{current}>{label}</a>'

    def page(self, source: Path) -> str:
        menu = self.link(self.home, source)
        for heading, pages in (("Lessons", self.lessons), ("Manual", self.manual)):
            menu += f"<h2>{heading}</h2>" + "".join(self.link(page, source) for page in pages)
        order, turn = [self.home, *self.lessons], ""
        if source in order:
            at = order.index(source)
            before = self.link(order[at - 1], source, "← {}") if at else "<span></span>"
            after = "".join(self.link(page, source, "{} →") for page in order[at + 1 : at + 2])
            turn = f'<nav class="turn" aria-label="Previous and next">{before}{after}</nav>'
        return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(self.titles.get(source, source.name))}</title>
<link rel="stylesheet" href="{self.address(self.out / "style.css", source)}"></head>
<body><nav class="all" aria-label="Contents">{menu}</nav>
<main>{self.body(source)}{turn}</main></body></html>
"""

    def body(self, source: Path) -> str:
        name = f"<h1>{escape(source.relative_to(self.root).as_posix())}</h1>"
        if source.is_dir():
            names = sorted(p.name for p in source.iterdir() if not p.name.startswith((".", "__p")))
            items = "".join(f'<li><a href="{quote(n)}">{escape(n)}</a></li>' for n in names)
            return self.relink(f"{name}<ul>{items}</ul>", source)
        text = source.read_text(encoding="utf-8", errors="replace")
        markdown = mistune.create_markdown(renderer=Prose(), plugins=["table", "strikethrough"])
        if source.suffix == ".md":
            return self.relink(str(markdown(text)), source)
        if source.suffix != ".ipynb":
            return name + coloured(text, source.suffix[1:], numbered=True)
        parts = []
        for number, cell in enumerate(json.loads(text)["cells"], 1):
            if "claim" in cell["metadata"].get("tags", []):
                continue
            if cell["cell_type"] == "markdown":
                parts.append(self.relink(str(markdown("".join(cell["source"]))), source))
            elif cell["cell_type"] == "code":
                parts.append(coloured("".join(cell["source"]), "python"))
                for output in cell["outputs"]:
                    if (view := still_view(output)) is None:
                        self.problems.append(f"{source.name}: cell {number} has no still view")
                    parts.append(f'<div class="output">{view or ""}</div>')
        return "\n".join(parts)

    def relink(self, html: str, here: Path) -> str:
        """Point links at the site's own pages. One that leads nowhere is left for the check."""

        def point(match: re.Match[str]) -> str:
            url = urlsplit(unescape(match[2]))
            source = ((here if here.is_dir() else here.parent) / unquote(url.path)).resolve()
            if url.scheme or url.netloc or not url.path:
                return match[0]
            if not (source.is_relative_to(self.root) and source.exists()):
                return match[0]
            if (source / "README.md").exists():
                source /= "README.md"
            if source not in self.sources:
                self.sources.append(source)
            anchor = f"#{escape(url.fragment)}" if url.fragment else ""
            return f'{match[1]}"{self.address(self.target(source), here)}{anchor}"'

        # A badge would need the network, so its words stand in for it.
        html = re.sub(r'<img src="https?://[^"]*" alt="([^"]*)"[^>]*>', r"\1", html)
        return re.sub(r'(<(?:a|img)\b[^>]*?\b(?:href|src)=)"([^"]*)"', point, html)


def title(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    if source.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n".join("".join(cell["source"]) for cell in cells)
    heading = re.search(r"^# (.+)", text, re.MULTILINE)
    return heading[1].replace("`", "") if heading else source.stem


def still_view(output: dict[str, Any]) -> str | None:
    """A saved output as HTML, or None if only a kernel could show it."""
    data = output.get("data", {})
    if html := "".join(data.get("text/html", "")).strip():
        return html
    text = "".join(data.get("text/plain", output.get("text", "")))
    if png := "".join(data.get("image/png", "")).strip():
        width = output["metadata"].get("image/png", {}).get("width")
        size = f' width="{width}"' if width else ""
        return f'<img src="data:image/png;base64,{png}" alt="{escape(text)}"{size}>'
    if WIDGET in data or (data and WIDGET_TEXT.match(text)):
        return None
    if output["output_type"] == "error":
        text = f"{output['ename']}: {output['evalue']}"
    return f"<pre>{escape(text)}</pre>"


class Links(HTMLParser):
    """The anchors of a page, and the tag and address of everything that it refers to."""

    def __init__(self, page: Path) -> None:
        super().__init__()
        self.anchors: set[str] = {""}
        self.addresses: list[tuple[str, str]] = []
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and (name == "id" or (tag, name) == ("a", "name")):
                self.anchors.add(value)
            elif value and name in ("href", "src"):
                self.addresses.append((tag, value))


def broken_links(out: Path) -> Iterator[str]:
    pages = {page: Links(page) for page in sorted(out.rglob("*.html"))}
    for page, links in pages.items():
        name = page.relative_to(out).as_posix()
        for tag, address in links.addresses:
            url = urlsplit(address)
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            if url.scheme or url.netloc:
                if tag != "a" and url.scheme != "data":
                    yield f"{name}: {address} needs the network"
            elif not (target.is_relative_to(out) and target.is_file()):
                yield f"{name}: {address} does not exist"
            elif target in pages and unquote(url.fragment) not in pages[target].anchors:
                yield f"{name}: {address} has no such anchor"


def main(out: Path) -> int:
    if (out / MARK).exists():
        shutil.rmtree(out)
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        sys.exit(f"{out} holds something other than the site. Name a new or empty folder.")
    problems = Site(ROOT, out).build()
    for problem in problems:
        print(problem, file=sys.stderr)
    if not problems:
        print(f"Open {out / 'index.html'}")
    return 1 if problems else 0


if __name__ == "__main__":
    if len(sys.argv) > 2 or sys.argv[-1].startswith("-"):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "site"))
