"""The `refmem xray` command: its options, its list of recent sessions, and its output."""

import argparse
import contextlib
import gc
import io
import json
import os
import sys
import time
from pathlib import Path

from refmem.analysis.xray.constraints import masked
from refmem.analysis.xray.examination import xray
from refmem.analysis.xray.words import visible
from refmem.errors import RefmemError
from refmem.support.files import as_path, explained, write_atomically
from refmem.transcripts import read_transcripts

# For each agent: the setting that moves its folder, the usual folder, and its sessions in there.
SESSIONS = {
    "Claude Code": ("CLAUDE_CONFIG_DIR", "~/.claude", "projects/*/*.jsonl"),
    "Codex": ("CODEX_HOME", "~/.codex", "sessions/**/rollout-*.jsonl"),
    "Gemini CLI": ("GEMINI_CLI_HOME", "~", ".gemini/tmp/*/chats/session-*.json*"),
    "pi": ("PI_CODING_AGENT_DIR", "~/.pi/agent", "sessions/*/*.jsonl"),
}
MOST_SESSIONS = 15


def add_options(parser: argparse.ArgumentParser) -> None:
    """Give a parser the command's options, and the function that runs it."""
    option = parser.add_argument
    option("file", nargs="?", metavar="FILE", help="a transcript (default: list recent sessions)")
    option("--budget", type=int, metavar="N", help="replay it in a window of this many tokens")
    option("--prices", type=_prices, metavar="LIST",
           help="for a million tokens: input=3,output=15,cache_read=0.3")  # fmt: skip
    option("--reserve", type=int, default=0, metavar="N", help="tokens kept for the reply")
    option("--json", action="store_true", help="print JSON and not text")
    option("--html", metavar="OUT", help="write a self-contained page and not text")
    option("--constraint", action="append", default=[], metavar="TEXT",
           help="follow these words too (repeatable)")  # fmt: skip
    option("--ignore", action="append", default=[], metavar="TEXT",
           help="leave out the constraints with these words (repeatable)")  # fmt: skip
    option("--conversation", metavar="WHICH", help="a number or part of a title (default: longest)")
    option("--encoding", metavar="NAME", help="such as o200k_base (default: smollm2)")
    option("--show-secrets", action="store_true", help="do not mask keys and passwords")
    parser.set_defaults(run=_xray)


def _prices(text: str) -> dict[str, float]:
    try:
        pairs = [pair.split("=") for pair in text.split(",")]
        return {name.strip(): float(price) for name, price in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("write it as input=3,output=15,cache_read=0.3") from None


def _list_sessions(as_json: bool) -> int:
    """Print the newest sessions in the agents' usual folders. No session's file is opened."""
    found = []
    places = []
    for agent, (setting, usual, pattern) in SESSIONS.items():
        folder = Path(os.environ.get(setting) or usual).expanduser()
        places.append(str(folder / pattern))
        for path in folder.glob(pattern):
            with contextlib.suppress(OSError):  # It may have been deleted since.
                changed = time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime))
                found.append((changed, agent, path.stat().st_size, str(path)))
    if not found:
        raise RefmemError(f"Give a FILE. No session was found at {', '.join(places)}.")
    newest = sorted(found, reverse=True)[:MOST_SESSIONS]
    if as_json:
        keys = ("changed", "agent", "bytes", "path")
        print(json.dumps([dict(zip(keys, one, strict=True)) for one in newest], indent=2))
        return 0
    print(f"The newest {len(newest)} of {len(found):,} sessions. To X-ray one: refmem xray FILE")
    for changed, agent, size, name in newest:
        print(f"{changed}  {agent:<12}{size / 1e6:6.1f} MB  {visible(name)}")
    return 0


def _xray(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal has every character.
        sys.stdout.reconfigure(errors="replace")
    if arguments.file is None:
        return _list_sessions(arguments.json)
    file = as_path(arguments.file, "FILE")
    page = None if arguments.html is None else _page_path(arguments.html, file)
    _prepare_if_large(file)
    try:
        report = xray(
            read_transcripts(file),
            arguments.budget,
            constraints=arguments.constraint,
            ignore=arguments.ignore,
            conversation=arguments.conversation,
            encoding=arguments.encoding,
            reserve=arguments.reserve,
            show_secrets=arguments.show_secrets,
            progress=True,
            prices=arguments.prices,
        )
    except RefmemError as error:  # It may quote the transcript.
        raise RefmemError(visible(masked(str(error)))) from None
    if page:
        write_atomically(page, report.to_html().encode())
        print(f"The X-ray is in {page}", file=sys.stderr)
    if arguments.json or not page:
        text = json.dumps(report.to_json(), indent=2) if arguments.json else report.to_text()
        print(text, flush=True)
    return 0


def _page_path(name: str, transcript: Path) -> Path:
    page = as_path(name, "--html")
    with explained("write", page):
        if page.exists() and not page.is_file():
            raise RefmemError(f"{page} is not a file. Give --html a name such as xray.html.")
        if page.exists() and transcript.exists() and page.samefile(transcript):
            raise RefmemError(f"{page} is the transcript itself. Give --html another name.")
    return page


def _prepare_if_large(file: Path) -> None:
    with explained("read", file):
        if (megabytes := file.stat().st_size // 10**6) >= 10:
            print(f"Reading {megabytes} MB…", file=sys.stderr)
            gc.set_threshold(100_000)  # Searching fresh JSON for cycles takes a tenth of the time.
