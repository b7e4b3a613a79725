"""Reads API keys, and keeps them out of everything that is shown, since servers echo them."""

import logging
import os
import re
import traceback
from typing import Any

from refmem.errors import RefmemError

HIDDEN = "[key]"
LONG = 16  # A shorter key may be an ordinary word, such as "ollama" or "test".
LOGGERS = (
    "openai._base_client",
    "openai._response",
    "openai._legacy_response",
    "anthropic._base_client",
    "anthropic._response",
    "httpx2",
    "httpcore2.http11",
    "httpcore2.http2",
)

_keys: set[str] = set()


def read(variable: str) -> str:
    """The key in an environment variable, or "". From here on it is hidden."""
    # A traceback can show local variables, so the key gets no name until nothing can raise.
    if not re.fullmatch(r"[ -~]*", os.environ.get(variable, "").strip()):
        raise RefmemError(f"{variable} holds a character that no key has. Copy the key again.")
    if key := os.environ.get(variable, "").strip():
        _keys.add(key)
        for name in LOGGERS:
            logging.getLogger(name).addFilter(_hide_in_log)
    return key


def hide(text: str) -> str:
    """`text` without keys. A short key counts only as a whole word."""
    for key in sorted(_keys, key=len, reverse=True):
        pattern = re.escape(key) if len(key) >= LONG else rf"(?<!\w){re.escape(key)}(?!\w)"
        text = re.sub(pattern, HIDDEN, text)
    return text


def hide_in_reply(value: Any) -> Any:
    """A JSON value without long keys. Hiding short ones would change what the model said."""
    if isinstance(value, dict):
        return {hide_in_reply(name): hide_in_reply(item) for name, item in value.items()}
    if isinstance(value, list):
        return [hide_in_reply(item) for item in value]
    leaks = isinstance(value, str) and any(len(key) >= LONG and key in value for key in _keys)
    return hide(value) if leaks else value


def _hide_in_log(record: logging.LogRecord) -> bool:
    """The SDKs mask the headers that they send, but log what comes back as it is."""
    text = record.getMessage()
    if record.exc_info:
        text += "\n" + "".join(traceback.format_exception(record.exc_info[1]))
    if (hidden := hide(text)) != text:
        record.msg, record.args, record.exc_info = hidden, (), None
    return True
