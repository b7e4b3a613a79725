"""Finding secrets in text by their shape, and masking them.

A secret with no telling shape, and no word such as "password" beside it, is not found.
"""

import re

MASK = "[secret]"
_NAME = r"pass(?:word|phrase|code|wd)?|pwd?|secret|token|api.?key|access.?key|_key|credentials?"
# In each pattern, the first group is the part to mask.
SHAPES = {
    "a private key": r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END[A-Z ]*-----|\Z))",
    "a URL with a password": r"://[^\s:/@]{0,200}:([^\s/]{1,200})@",
    "an API key": r"(?<![\w-])((?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|whsec_"
    r"|pypi-|shpat_|dop_v1_|ya29\.|SG\.|AIza|AKIA|ASIA|eyJ)(?=[\w.-]{0,40}[\dA-Z]|\w{20}|[a-z-]*\w{16})"
    r"[\w.+/=-]{12,})",
    "a webhook": r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(\S+)",
    "a bearer token": r"(?i)\b(?:bearer|authorization: basic) +(?=\S{0,40}[\d=])([\w.+/=-]{12,})",
    "a credential": rf"""(?i)(?:{_NAME})["']? ?[=:] ?["']?(?![$<\[{{/~])([^\s"']{{6,}})""",
    "a password": rf"(?i)(?<![a-z])(?:{_NAME}|login|key)\b[^.\n]{{0,50}}?[\s'\"`]"
    r"((?=[^\s'\"`]{0,40}?[a-z][!#$%&*@]*\d|[^\s'\"`]{0,40}?\d[!#$%&*@]*[a-z]{3})[\w!#$%&*@^+=-]{7,})",
    "a quoted password": r"""(?i)\bpass(?:word|phrase)\b[^.\n]{0,40}? is:? ["'`]([^"'`\n]+)""",
    "a code": r"(?i)\b(?:pin|cvv|cvc|passcode|(?:door|alarm|safe|gate|access|recovery|backup) codes?"
    r"|combination)\b[^.\n\d]{0,30}?(?:\bis|\bare|:|=)? (\d[\d-]{2,}\d)\b(?![.]\d)",
    "a card number": r"(?<![\d-])((?:[3-6]\d{3}[ -]?\d{4}[ -]?\d{4}[ -]?\d{3,4})|3\d{3} \d{6} \d{5})\b",
}
PATTERNS = {kind: re.compile(shape) for kind, shape in SHAPES.items()}


def find_secret(text: str) -> str | None:
    """The kind of the first secret in a text, such as "an API key", or None."""
    return next((kind for kind, pattern in PATTERNS.items() if pattern.search(text)), None)


def mask_secrets(text: str) -> str:
    for pattern in PATTERNS.values():
        text = pattern.sub(lambda found: found[0].replace(found[1], MASK), text)
    return text
