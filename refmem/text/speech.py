"""Telling a person's words from what surrounds them, and finding the files that a call names.

A user's turn holds more than the user's words. A harness adds notices to it, and people paste in
logs and code. Kept as "user: ...", such text would come back with the user's authority.

Left out: pasted prose and a slash command's bare expansion, which look like speech, and files that
only a shell command names.
"""

import re

# How a harness introduces a summary of its own.
RECAP = re.compile(
    r"""(?x) (This|The)\ (session|conversation)\b.{0,60}(continu|compacted).{0,120}[Ss]umm
    | The\ following\ is\ a\ summary\ of\ a\ branch                # pi
    | Another\ language\ model\ started\ to\ solve                 # Codex
    | I\ spoke\ to\ you\ previously\ about\ a\ number\ of\ things  # Aider"""
)
# How the other turns begin that a harness writes whole, with no tags around them.
OPENINGS = {
    "Claude Code": [
        "Base directory for this skill:",
        "Implement the following plan:\n",
        "Operation stopped by hook:",
        "Stop hook feedback:",
    ],
    "Gemini CLI": [
        "This is the Gemini CLI.",
        "Here is the user's editor context",
        "System: Please",
    ],
    "OpenHands": ["Please continue working on the task on whatever approach"],
    "Pydantic AI": ["Your previous response failed the application's validation"],
    "Aider": [
        "I have *added these files to the chat*",
        "I am not sharing any files that you can edit",
        "I am working with you on code in a git repository",
        "I committed the changes with git hash",
        "I switched to a new code base.",
        "Here are some READ ONLY files",
        "Here are summaries of some files present in my git repo",
        "Don't try and edit any existing code without asking me to add the files",
    ],
}
INJECTED = tuple(opening for openings in OPENINGS.values() for opening in openings)
NOTICES = re.compile(
    r"""(?msx) (?P<code>```.*?(```|\Z))                           # Code may have such tags.
    | (^\ *)?</?(user_query|user_message|command-args)>           # Tags around the user's words.
    | (^\ *|(?<=>)|(?=<system.reminder>))                         # Not inside a person's sentence:
      <(?P<tag>[a-z]+[-_][\w-]+|[A-Z]+_[A-Z_]+)>((?!<(?P=tag)).)*?</(?P=tag)>  # a harness's own,
    | ^<(?P<named>skill|file|[a-z]+[-_][\w-]+)\b((?!<(?P=named)\b).)*?</(?P=named)>  # or named.
    | ^\#\ AGENTS\.md\ instructions\b.*?(</INSTRUCTIONS>|\Z)
    | ^\#\ Context\ from\ my\ IDE\ setup:.*?(My\ request\ for\ Codex:|\Z)
    | ^---\ Conte[nx]t\ from\b.*?(^---\ End\ of\ [^\n]*|\Z)       # Files that Gemini CLI attaches.
    | ^Ran\ `[^\n]*`\n```.*?(```|\Z)                              # A command that pi ran.
    | ^(Caveat:\ The\ messages\ below|\[Request\ interrupted)[^\n]*"""
)
NOT_SPEECH = re.compile(
    r"""(?mx) ```(?s:.*?)(```|\Z)                                 # A block of code.
    | ^\[?(\w{3}\ +\d+\ |[\d/-]+[T\ ])?\d+:\d\d:\d\d.*            # A log's line, by its time
    | ^[\[\ ]*(DEBUG|INFO|WARN\w*|ERROR|FAIL\w*|\w*Error:)[\]:\ ].*  # or by its level.
    | ^([^=|{}\n]*[=|{}]){5}.* | ^.*(\);|\ \{)$ | ^[^\w\n`]+$     # Data, or loose code.
    | ^\ *(\$\ |File\ \"|at\ .*:\d+\)?$).*                        # A terminal, or a stack trace.
    | ^\ *([-*\#]+|\d+[.)])\ +                                    # The mark before an item."""
)
# A path follows an argument's name, such as "filePath" or "target_file", or the head of a patch.
BEFORE_A_PATH = r'(?:[Pp]ath|[_"]file|File)(?:_?[Nn]ame)?": ?"|\*\*\* \w+ File: '
PATH = re.compile(rf'(?:{BEFORE_A_PATH})([^"\n]+?)(?="|\n|\\n[-+@* ])')
WRITES = re.compile(r"edit|write|patch|create|replace|insert|delete", re.IGNORECASE)


def without_notices(text: str) -> str:
    """Return a turn without what a harness added to it, unless that is a summary."""
    rest = NOTICES.sub(lambda notice: notice["code"] or "", text)
    return "" if rest.lstrip().startswith(INJECTED) else rest


def typed(text: str) -> str:
    """Return what a person typed or pasted, of a turn in the user's role. It may be nothing."""
    rest = without_notices(text)
    if RECAP.match(rest.lstrip()):
        return ""
    return text if rest == text else rest.strip()


def spoken(text: str) -> str:
    """Return a turn without its code, its logs and a harness's notices."""
    return NOT_SPEECH.sub("", without_notices(text))


def files_touched(name: str, arguments: str) -> list[str]:
    """Return a line such as "changed: tax.py" or "opened: tax.py" for each file in a tool call."""
    writes = WRITES.search(name) and '"view"' not in arguments
    label = "changed" if writes or "*** Begin Patch" in arguments else "opened"
    return [f"{label}: {path}" for path in PATH.findall(arguments)]
