"""Text that a harness puts in the user's turn: reminders, command output, files of instructions.

The model reads it, so it is counted. But nobody said it, so it gets a message of its own with a
`loaded` key, which is never taken for a request and never becomes a memory.

`text.speech` knows what such text looks like. It sets aside any tag, because a wrong memory is
worse than a missing one. Here only the harnesses' tags count, because people write their own too.
"""

import re

from refmem.support import wire
from refmem.support.wire import Json
from refmem.text import speech
from refmem.transcripts.parts import text_part

TAGS = re.compile(
    r"""(?x) system[-_]reminder | (local-)?command-\w+ | bash-\w+ | ide_\w+ | skill
    | \w+[-_]notification | (environment|session|hook|goal|codex_internal)_context
    | user_(instructions|shell_command|action) | user-[\w-]+-hook | teammate-message
    | turn_aborted | environment_details | state_snapshot | recommended_plugins | hook_prompt"""
)
ATTACHED = re.compile(r'<file name="(/|[A-Z]:)')  # pi gives an attached file's whole path.
OPENINGS = (*speech.INJECTED, "Warning: apply_patch was", "I ran the following shell")
# Each notice has one of these. Looking for them first is many times faster.
SIGNS = ("<", "# ", "--- ", "Ran `", "Caveat: ", "[Request ")
PLAN_FOOTER = "If you need specific details from before exiting plan mode"


def set_apart(message: Json) -> list[Json]:
    """Return a user's message as it is, or as the harness's part and then the user's."""
    if message["role"] != "user" or "loaded" in message:
        return [message]
    notices = []

    def lift(match: re.Match[str]) -> str:
        tag = match["tag"] or match["named"]
        if match["code"] or (tag and not TAGS.fullmatch(tag) and not ATTACHED.match(match[0])):
            return match[0]
        notices.append(match[0])
        return ""

    text = "\n".join(part["text"] for part in wire.parts(message) if part["type"] == "text")
    text = speech.NOTICES.sub(lift, text) if any(sign in text for sign in SIGNS) else text
    words, *footer = text.partition(PLAN_FOOTER)
    notices += filter(None, ["".join(footer)])
    words = words.strip()
    if speech.RECAP.match(words):
        return [{**message, "loaded": "summary"}]
    if words.startswith(OPENINGS) or (notices and not words):
        return [{**message, "loaded": "harness"}]
    if not notices:
        return [message]
    pictures = [part for part in wire.parts(message) if part["type"] != "text"]
    harness = {**message, "content": "\n".join(notices), "loaded": "harness"}
    return [harness, {**message, "content": [text_part(words), *pictures]}]
