"""Aider's chat history: Markdown, with "#### " before the user's lines and "> " before its own."""

import re

from refmem.transcripts.builder import Builder
from refmem.transcripts.transcript import Transcript

START = re.compile(r"^\ufeff?# aider chat started at .*", re.MULTILINE)
OWN_LINE = re.compile(r"\n> (?:Aider v\d|Applied edit to |Tokens: \S+ sent)")
FIGURE = re.compile(r"(\d{1,9}(?:\.\d)?)(k?) (sent|cache write|cache hit|received)")
NAMES = {"sent": "prompt_tokens", "cache write": "cacheWrite", "cache hit": "cached"}
COMMAND = re.compile(r"!|/(?!ask |code |architect )[a-z-]+( |$)")  # Those three carry a request.
# Newer versions log such a command, and then log its request again.
ECHOED = re.compile(r"(?m)^#### /(?:ask|code|architect) (.*\n(?:####.*\n)*+)(?=(>.*\n)*\n#### \1)")
MARK = re.compile(r"^(####|>) ?| {1,9}$", re.MULTILINE)


def read(text: str) -> list[Transcript]:
    """Return a transcript for each time that Aider was started, or none if this is not its file."""
    if "# aider chat started at " not in text and not OWN_LINE.search(text):
        return []
    # Aider ends these lines with two spaces, which tells them from a reply's headings and quotes.
    ending = "  " if re.search(r"^#### .*  $", text, re.MULTILINE) else ""
    # Only the first line of a notice has its mark, and only the last has that ending.
    notice = rf">(?: .*(?:\n.+){{0,50}}?)?{ending}\n"
    further = rf">.*+(?:\n.*+){{0,500}}?(?<={ending})\n"  # This is no quote, so it may have gaps.
    marked = re.compile(rf"^((?:####(?: .*)?{ending}\n)+|{notice}(?:{further})*)", re.MULTILINE)
    transcripts = []
    for session in START.split(ECHOED.sub("", text)):
        builder = Builder()
        reply = [""]  # Its words. An architect's are logged again as a request to the editor.
        for number, piece in enumerate(marked.split(session + "\n")):
            said = MARK.sub("", piece).strip()
            if said and number % 2 == 0:  # What lies between the marked pieces is a reply.
                builder.add({"role": "assistant", "content": piece.strip()})
                reply = piece.split()
            elif piece.startswith("#") and said in ("/clear", "/reset"):
                builder.compact(None)
            elif piece.startswith("#") and not COMMAND.match(said) and said.split() != reply:
                builder.add({"role": "user", "content": said})
            elif said:
                builder.add({"role": "user", "content": said, "loaded": "harness"})
                builder.measure(_figures(said))
        transcripts.append(builder.finish("aider"))
    return [transcript for transcript in transcripts if transcript.messages]


def _figures(output: str) -> dict[str, int]:
    """Return the counts in a line such as "Tokens: 4.2k sent, 310 received". Aider rounds them."""
    line = output.partition("Tokens: ")[2].partition("\n")[0]
    found = FIGURE.findall(line.replace(",", ""))
    return {NAMES.get(name, "output"): round(float(n) * (1000 if k else 1)) for n, k, name in found}
