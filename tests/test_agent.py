from typing import Literal

import pytest

from refmem import Agent, ModelSummary, RefmemError
from refmem.lab.scenario import busywork, small_talk
from tests.chats import Scripted, call, user
from tests.providers import check_context

RULE = "The blue folder is Dana's."


@pytest.fixture
def open_agent(tmp_path):
    return lambda **settings: Agent(tmp_path, **{"memory": False, **settings})


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json*")}


def test_two_thousand_turns_in_a_small_window(open_agent):
    with open_agent(budget=1024) as agent:
        agent.observe(user(RULE, pinned=True))
        for message in (message for number in range(100) for message in busywork(number)):
            agent.observe(message)
            context = agent.context_for()
            assert context.messages[0].text == RULE and not context.notices
            if not message.calls:
                check_context(context)
    sources = [entry.source for entry in context.ledger if entry.source.startswith("turn")]
    assert sources == [f"turn {number}" for number in range(1, 2002)]
    assert context.ledger[2].status == "compacted" and "summary of" in context.ledger[2].reason
    with open_agent(budget=1024) as resumed:
        assert resumed.context_for().messages == context.messages
        assert resumed.session.fetch(2) == busywork(0)[0].text


def test_the_loop_runs_tools_and_shows_their_failures_to_the_model(open_agent):
    def divide(a: int, b: int = 1, unit: Literal["m"] | None = None):
        """Divide."""
        return a / b

    calls = [("divide", '{"a": 1, "b": 0}'), ("divide", "{oops"), ("fly", "{}")]
    calls += [("divide", '{"a": 6, "b": 3}'), ("write_note", '{"key": "answer", "text": "2"}')]
    model = Scripted(*(call("c", name=name, arguments=given) for name, given in calls), "Two.")
    with open_agent(model=model, tools=[divide], budget=2000) as agent:
        reply = agent.ask("Divide.")
    results = [step.results[0].text.split(":")[0] for step in reply.trace[:-1]]
    assert results == ["ZeroDivisionError", "JSONDecodeError", "LookupError", "2.0", "Saved."]
    assert (reply.text, reply.finished) == ("Two.", True)
    assert "division by zero" in model.seen[1][-1].text
    assert reply.trace[-1].loaded[0].source == "note answer"
    schema = reply.trace[0].context.tools[0]["function"]["parameters"]
    assert schema["required"] == ["a"] and schema["properties"]["b"] == {"type": "integer"}
    for step in reply.trace:
        check_context(step.context)


def test_the_step_limit(open_agent):
    with open_agent(model=Scripted(call("c")), tools=[], max_steps=3) as agent:
        reply = agent.ask("Go.")
    assert not reply.finished and len(reply.trace) == 3


def test_context_for_is_what_ask_sends_and_changes_nothing(open_agent, tmp_path):
    with open_agent(model=(model := Scripted("OK.")), budget=200) as agent:
        for message in small_talk(40):
            agent.observe(message)
            before, context = snapshot(tmp_path), agent.context_for("Go on, please.")
            assert snapshot(tmp_path) == before
            assert agent.ask("Go on, please.").trace[0].context.to_openai() == context.to_openai()
    assert len(model.seen) == 80


def test_observe_calls_no_model_and_a_failed_summary_is_reported(open_agent):
    summariser = Scripted("")
    with open_agent(
        model=Scripted("OK."), budget=200, compaction=ModelSummary(summariser)
    ) as agent:
        for message in small_talk(20):
            agent.observe(message)
        assert not summariser.seen
        step = agent.ask("Go.").trace[0]
        assert "returned nothing" in step.notices[0] and step.left_out
        assert agent.session.view == agent.session.log


def test_a_second_agent_is_refused_until_the_first_closes(open_agent):
    with open_agent() as agent, open_agent(scope="other"):
        agent.observe(user("Hello."))
        with pytest.raises(RefmemError, match="open in another agent"):
            open_agent()
    with open_agent() as agent:
        assert len(agent.session.log) == 1
        agent.end_session()
    with open_agent() as agent:
        assert agent.session.log == []


def test_a_request_that_cannot_fit_is_not_logged_and_a_pin_can_be_undone(open_agent):
    with open_agent(model=Scripted("OK."), budget=100) as agent:
        agent.observe(user("word " * 200, pinned=True))
        with pytest.raises(RefmemError, match="pinned"):
            agent.ask("Go.")
        agent.session.unpin(1)
    with open_agent(model=Scripted("OK."), budget=100) as agent:
        assert agent.ask("Go.").text == "OK." and len(agent.session.log) == 3


def test_a_wipe_keeps_pins_and_notes(open_agent):
    with open_agent() as agent:
        for message in [user(RULE, pinned=True), *small_talk(1)]:
            agent.observe(message)
        agent.session.write_note("step", "3")
        agent.wipe()
        context = agent.context_for("Go.")
    assert [message.text for message in context.messages] == [RULE, "Note, step: 3", "Go."]
    assert [entry.sent for entry in context.ledger].count(False) == 2


def test_a_subagent_sees_only_its_brief(open_agent):
    with open_agent(model=(model := Scripted("Done."))) as agent:
        agent.observe(user(RULE, pinned=True))
        with agent.subagent("Be brief.") as helper:
            helper.ask("Go.")
        assert [message.text for message in model.seen[0]] == ["Be brief.", "Go."]
        assert len(agent.session.log) == 1
