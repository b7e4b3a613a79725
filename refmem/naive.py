"""The obvious way to fit a budget, kept so that lesson 02 can show it breaking."""

from collections.abc import Iterator

from refmem.context import Context
from refmem.errors import require_count
from refmem.ledger import Entry, Status, source_of
from refmem.messages import Messages, as_messages
from refmem.policies import Group, size, take
from refmem.tokens import LOCAL, Counter, Encoding


def naive_cut(messages: Messages, budget: int, *, encoding: Encoding = LOCAL) -> Context:
    """Keep the last messages that fit, blind to roles, pins and tool calls. Do not use this."""
    require_count("budget", budget, least=1)
    counter = Counter(encoding)
    singles = [Group([message], counter) for message in as_messages(messages)]
    kept = take(reversed(singles), budget - counter.overhead(None))[::-1]

    def explain() -> Iterator[Entry]:
        for number, single in enumerate(singles, 1):
            after, message = number > len(singles) - len(kept), single.messages[0]
            reason = "after the cut" if after else "before the cut"
            status: Status = "kept" if after else "dropped"
            yield Entry(source_of(message, number), status, reason, single.tokens, message)

    sent, tokens = [single.messages[0] for single in kept], counter.overhead(None) + size(kept)
    return Context(sent, tokens, budget, 0, counter.is_exact(sent, None), None, encoding, explain)
