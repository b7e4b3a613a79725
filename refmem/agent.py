"""The agent: a loop that assembles a window, asks the model, runs its tools, and logs it all.

This is the only file that knows every layer. The prompt is never kept: it is rebuilt from the
session for each step.

Left out: planning, streaming, and running tools in parallel.
"""

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from refmem import defaults, wire
from refmem.compaction import ModelSummary, Strategy, compact, keep_rules
from refmem.context import Context, assemble
from refmem.errors import RefmemError, require_count
from refmem.ledger import Entry, with_absent_turns
from refmem.loading import load
from refmem.longterm import LongTermMemory
from refmem.messages import Message, Messages, as_messages, must_stay, split_groups
from refmem.policies import Group, Policy, token_budget
from refmem.protocols import Model
from refmem.records import Decision, checked_scope
from refmem.storage.files import folder_name
from refmem.tokens import LOCAL, Counter, Encoding
from refmem.tools import Tool, Toolbox
from refmem.trace import Reply, Step
from refmem.working import Session
from refmem.writeback import write_back


class Agent:
    """An agent whose session is kept in `folder`, one session for each scope.

    Leaving the `with` block, or a crash, leaves the session to be resumed. An agent that is given
    `tools`, even none, also gets write_note, read_note and fetch.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        scope: str = "default",
        budget: int = 1024,
        reserve: int | None = None,
        system: str = "",
        model: Model | str | None = None,
        tools: Iterable[Tool] | None = None,
        policy: Policy | str = token_budget,
        compaction: Strategy | None = keep_rules,
        memory: bool | LongTermMemory = True,
        read_scopes: Iterable[str] = (),
        min_relevance: float = 0.12,
        recall_seconds: float = 5.0,
        startup: Messages = (),
        max_steps: int = 8,
        encoding: Encoding = LOCAL,
    ) -> None:
        require_count("budget", budget, least=1)
        require_count("max_steps", max_steps, least=1)
        require_count("reserve", reserve or 0)
        self.scope, self.system = checked_scope(scope), system
        self.budget, self.max_steps = budget, max_steps
        self.reserve = min(budget // 8, 4096) if reserve is None else reserve
        self.startup = [Message({"loaded": "file", **m}) for m in as_messages(startup)]
        self.policy, self.compaction, self.encoding = policy, compaction, encoding
        self._model, self._counter = model, Counter(encoding)
        self.min_relevance, self.recall_seconds = min_relevance, recall_seconds
        others = [read_scopes] if isinstance(read_scopes, str) else read_scopes
        self.read_scopes = [checked_scope(each) for each in [scope, *others]]
        place = Path(folder) / "sessions" / folder_name(self.scope)
        with ExitStack() as opened:
            limit = None if tools is None else budget
            self.session = session = opened.enter_context(Session(place, payload_limit=limit))
            own: list[Tool] = [session.write_note, session.read_note, session.fetch]
            self._toolbox = Toolbox([] if tools is None else [*tools, *own])
            if memory is True:
                memory = opened.enter_context(LongTermMemory(Path(folder) / "memory.db"))
            self.memory = memory or None
            self._opened = opened.pop_all()
        self._notices: tuple[str, ...] = ()
        self._settled, self._fresh = 0, self._size(session.view)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def model(self) -> Model:
        """Loaded on first use. An agent inside your own loop never needs one."""
        given = self._model
        return defaults.load_model(given) if given is None or isinstance(given, str) else given

    def ask(self, request: str) -> Reply:
        """Answer a request, running tools until the model is done or `max_steps` is reached."""
        self._assemble([*self.session.view, _request(request)], [])  # Refuse before logging.
        self._log(_request(request))
        trace = []
        for _ in range(self.max_steps):
            start, context = time.perf_counter(), self.context_for()
            tools, longest = context.tools, max(self.reserve, 1)
            message = Message(self.model.reply(context.messages, tools=tools, max_tokens=longest))
            self._log(message)
            results = [self.run_tool(call) for call in message.calls]
            self._compact_if_due()
            notices = tuple(dict.fromkeys(context.notices + self._notices))
            trace.append(Step(context, message, results, time.perf_counter() - start, notices))
            if not results:
                return Reply(message.text, True, trace)
        return Reply(f"Stopped at the limit of {self.max_steps} steps.", False, trace)

    def observe(self, message: Mapping[str, Any]) -> None:
        """Log a message. This calls no chat model, so summaries by one wait for `ask`."""
        self._log(message)
        if not isinstance(self.compaction, ModelSummary):
            self._compact_if_due()

    def run_tool(self, call: Any) -> Message:
        """Run one of a reply's `tool_calls`, and log its result."""
        self.observe(self._toolbox.run(wire.plain(call)))
        return self.session.log[-1]

    def context_for(self, request: str | None = None) -> Context:
        """What the model would be sent next, after `request` if one is given. Changes nothing."""
        turns = self.session.view + ([] if request is None else [_request(request, self.session)])
        start = time.perf_counter()
        recalled, notices = self._recall(turns)
        waited = time.perf_counter() - start if self.memory else None
        context, log = self._assemble(turns, self._scratchpad() + recalled), self.session.log
        logged = len(log)

        def explain() -> list[Entry]:
            return with_absent_turns(context.ledger, log[:logged], self._counter.message)

        return replace(
            context, notices=self._notices + notices, recall_time=waited, _explain=explain
        )

    def compact(self) -> None:
        """Compact now. A quarter of the room goes to the summary, and a quarter to recent turns."""
        if self.compaction:
            view, room = self.session.view, max(self._room() // 4, 1)
            recent = token_budget([Group(g, self._counter) for g in split_groups(view)], room)
            keep = max(len(recent), 2)
            self._use(compact(view, self.compaction, room=room, keep=keep, encoding=self.encoding))

    def wipe(self) -> None:
        """Empty the window of all but the system prompt, the pins and the scratchpad."""
        self._use(
            [m for group in split_groups(self.session.view) if must_stay(group) for m in group]
        )

    @contextmanager
    def subagent(self, brief: str, *, tools: Iterable[Tool] | None = None) -> Iterator["Agent"]:
        """An agent with a window of its own, which holds the system prompt and only the brief."""
        same = {name: getattr(self, name) for name in _INHERITED}
        with (
            tempfile.TemporaryDirectory() as folder,
            Agent(folder, model=self._model, tools=tools, memory=False, **same) as helper,
        ):
            helper.observe(Message(_request(brief), pinned=True))
            yield helper

    def end_session(self, *, model: Model | None = None) -> list[Decision]:
        """The job is over. Write back what will matter again, then delete the log and scratchpad.

        A `model`, if given, proposes further notes. They pass the same gate.
        """
        session, decisions = self.session, []
        if self.memory:
            decisions = write_back(self.memory, session.log, self.scope, session.id, model)
        session.end()
        self._settled, self._fresh, self._notices = 0, 0, ()
        return decisions

    def close(self) -> None:
        self._opened.close()

    def _recall(self, turns: list[Message]) -> tuple[list[Message], tuple[str, ...]]:
        """Memories for the newest request. If they fail or are late, the turn goes ahead."""
        request = next((turn.text for turn in reversed(turns) if turn.is_request), None)
        if not self.memory or not request:
            return [], ()
        try:
            limits = self.min_relevance, self.recall_seconds
            return load(self.memory, request, self.read_scopes, *limits), ()
        except TimeoutError:
            return [], (f"Recall was late: it took over {self.recall_seconds} seconds.",)
        except Exception as error:
            return [], (f"Recall failed: {error}",)

    def _log(self, message: Mapping[str, Any]) -> None:
        self._fresh += self._size(self.session.append(message))

    def _assemble(self, turns: list[Message], loaded: list[Message]) -> Context:
        """What was loaded goes just before the request, where a model is likeliest to use it."""
        prompt = [Message(role="system", content=self.system, id="system")] if self.system else []
        asked = (n for n in reversed(range(len(turns))) if turns[n].is_request)
        place = next(asked, 0)
        messages = prompt + self.startup + turns[:place] + loaded + turns[place:]
        return assemble(
            messages,
            self.budget,
            tools=self._toolbox.definitions or None,
            reserve=self.reserve,
            policy=self.policy,
            encoding=self.encoding,
        )

    def _scratchpad(self) -> list[Message]:
        return [
            Message(
                role="user", content=f"Note, {key}: {text}", id=f"note {key}", loaded="scratchpad"
            )
            for key, text in self.session.notes.items()
        ]

    def _compact_if_due(self) -> None:
        """Wait until the room is nearly full, so that a prompt's start stays cacheable."""
        room = self._room()
        if self._fresh > room / 4 and self._settled + self._fresh > room * 0.85:
            try:
                self.compact()
            except RefmemError as error:  # The policy still makes the window fit.
                self._notices = (str(error),)
            self._settled, self._fresh = self._settled + self._fresh, 0

    def _use(self, view: list[Message]) -> None:
        self.session.replace_view(view)
        self._settled, self._fresh, self._notices = self._size(view), 0, ()

    def _room(self) -> int:
        return self.budget - self.reserve - self._overhead

    @cached_property
    def _overhead(self) -> int:
        return self._counter.overhead(self._toolbox.definitions) + self._counter.text(self.system)

    def _size(self, messages: list[Message]) -> int:
        return sum(map(self._counter.message, messages))


_INHERITED = ("budget", "reserve", "system", "policy", "compaction", "max_steps", "encoding")


def _request(text: str, session: Session | None = None) -> Message:
    if not isinstance(text, str) or not text.strip():
        raise RefmemError(f"The request is {text!r}. Give some text.")
    return Message(role="user", content=text, **({"turn": len(session.log) + 1} if session else {}))
