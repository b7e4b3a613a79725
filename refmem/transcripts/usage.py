"""What a provider counted for one model call, whatever it calls the figures."""

from typing import NamedTuple

from refmem.support.wire import Json
from refmem.transcripts.loose import as_count, as_dict, first

SENT = "prompt_tokens input_tokens input promptTokenCount"
CACHED = "cache_read_input_tokens cacheRead cached_input_tokens cached_tokens cached"
CACHED += " cache_read_tokens"
WRITTEN = "cache_creation_input_tokens cacheWrite cache_write_input_tokens cache_write_tokens"
OUTPUT = "completion_tokens output_tokens output candidatesTokenCount"


class Usage(NamedTuple):
    """`window` is all that was sent. Part of it was `cached`, and part `written` to the cache."""

    window: int
    cached: int
    written: int
    output: int
    model: str


def read_usage(record: Json, model: str) -> Usage | None:
    """Return a record's figures, or None if it has no input or one of them is not a count."""
    details = record.get("prompt_tokens_details") or record.get("input_tokens_details")
    figures = as_dict(details) | record
    given = [first(figures, *names.split()) for names in (SENT, CACHED, WRITTEN, OUTPUT)]
    if given[0] is None or any(value and not as_count(value) and value != "0" for value in given):
        return None
    sent, cached, written, output = map(as_count, given)
    # Anthropic and pi leave the cached tokens out of the input. The others include them.
    is_apart = record.keys() & {"cache_read_input_tokens", "cacheRead"}
    if (is_apart and "prompt_tokens" not in record) or cached + written > sent:
        sent += cached + written
    output += as_count(record.get("thoughts"))  # Gemini counts its thinking apart.
    return Usage(sent, cached, written, output, model)
