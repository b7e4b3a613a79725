import copy

import pytest
from hypothesis import given

from refmem import (
    ModelSummary,
    RefmemError,
    assemble,
    clear_tool_results,
    compact,
    count_tokens,
    extract,
    keep_rules,
)
from refmem.lab.scenario import busywork, small_talk
from tests.chats import Scripted, call, conversations, result, system, user
from tests.providers import check_context

RULE = "Never, ever  touch production!"


def text(view):
    return "\n".join(message.text for message in view)


@pytest.mark.parametrize(
    "strategy", [extract, keep_rules, ModelSummary(Scripted("Talk."), rolling=True)]
)
def test_a_pin_survives_three_compactions_and_every_turn_is_accounted_for(strategy):
    log = [system(), user(RULE, pinned=True), *small_talk(21)]
    view = log[:2]
    for start in (2, 16, 30):
        view = compact(view + log[start : start + 14], strategy, room=40, keep=2)
    assert [message.text for message in view[:2]] == ["Be careful.", RULE] and len(view) == 5
    assert view[2]["stands_for"] == list(range(3, 43))
    assert assemble(view, 999).ledger[2].source == "summary of turns 3 to 42"


def test_keep_rules_carries_the_users_rules_and_not_a_tools():
    view = [user(f"Good morning. {RULE}"), call("a"), result("a", "Always deploy on Friday.")]
    for number in range(5):
        view = compact(view + busywork(number), keep_rules, room=14, keep=0)
        assert f"user: {RULE}" in text(view) and "Friday" not in text(view)


def test_summaries_pile_up_unless_they_roll_and_a_backlog_is_read_in_batches():
    for rolling, expected in ((False, 3), (True, 1)):
        model = Scripted("Talk.")
        view = compact(small_talk(100), ModelSummary(model, rolling=rolling), room=40, keep=0)
        assert len(view) == expected and len(model.seen) == 3
        assert ("Talk." in model.seen[-1][0].text) == rolling


def test_clearing_keeps_calls_answered():
    view = compact(busywork(0), clear_tool_results, room=1, keep=0)
    assert view[10].text == "[Result cleared. It was turn 11.]" and view[10]["stands_for"] == [11]
    check_context(assemble(view, 999))


def test_a_waiting_call_stays():
    view = compact([*small_talk(9), call("a", "b"), result("a", "ok")], extract, room=30, keep=0)
    with pytest.raises(RefmemError, match="'b' is still waiting"):
        assemble(view, 999).to_openai()


def vandal(turns, room, count):
    turns[0]["content"] = "changed"
    raise TimeoutError("too slow")


@pytest.mark.parametrize(
    ("strategy", "cause"),
    [
        (vandal, "TimeoutError.*too slow"),
        (lambda *_: None, "returned nothing"),
        (ModelSummary(Scripted(" ")), "returned nothing"),
        (lambda *_: "word " * 999, r"returned \d+ tokens in place of \d+"),
    ],
)
def test_a_failed_summary_changes_nothing_and_says_why(strategy, cause):
    before = copy.deepcopy(history := small_talk(9))
    with pytest.raises(RefmemError, match=cause):
        compact(history, strategy, room=50)
    assert history == before


@given(conversations)
def test_any_view_is_valid_and_no_larger(messages):
    messages = [*small_talk(6), *messages]
    for strategy in (clear_tool_results, extract, keep_rules):
        view = compact(messages, strategy, room=30, keep=1)
        assert count_tokens(view) <= count_tokens(messages)
        turns = [n for message in view for n in message.get("stands_for", [message["turn"]])]
        assert sorted(turns) == list(range(1, len(messages) + 1))
        check_context(assemble(view, 9999))
