import copy
import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refmem import RefmemError, assemble, count_tokens, head_and_tail, last_n, naive_cut
from tests.chats import assistant, call, conversations, result, system, user, words
from tests.providers import check_context

POLICIES = ["token_budget", "last_n", "head_and_tail"]
TALK = [system(), *(user(f"turn {n}") for n in range(10))]


def said(context):
    return [message.text for message in context.messages]


def statuses(context):
    return [entry.status for entry in context.ledger]


def test_each_policy_keeps_what_it_says():
    budget = count_tokens(TALK[:5])
    assert said(assemble(TALK, budget))[1:] == ["turn 6", "turn 7", "turn 8", "turn 9"]
    assert said(assemble(TALK, budget, policy=head_and_tail))[1:3] == ["turn 0", "turn 1"]
    context = assemble(TALK, 999, policy=partial(last_n, n=1))
    assert said(context)[1:] == ["turn 8", "turn 9"]
    assert context.ledger[1].reason == "left out by last_n, although it would fit"


def test_a_reason_gives_the_budget_that_would_keep_the_turn():
    needed = int(assemble(TALK, 50, reserve=5).ledger[3].reason.split()[-2])
    assert assemble(TALK, needed, reserve=5).ledger[3].status == "kept"
    assert assemble(TALK, needed - 1, reserve=5).ledger[3].status == "dropped"


def test_a_call_and_its_result_stay_or_go_together():
    messages = [call("a", arguments="x " * 50), result("a", "ok"), user("Next?")]
    assert statuses(assemble(messages, count_tokens(messages) - 1)) == ["dropped"] * 2 + ["kept"]


def test_only_the_oversized_result_is_clipped():
    messages = [user("Look."), call("a", "b"), result("a", "small"), result("b", "big " * 900)]
    context = assemble(messages, 200)
    assert statuses(context) == ["kept", "kept", "kept", "clipped"]
    assert said(context)[-1].endswith("clipped to fit]") and context.tokens > 190
    check_context(context)


def test_five_large_results_share_the_room():
    messages = [user("Look."), call(*"abcde"), *(result(id, "big " * 1000) for id in "abcde")]
    context = assemble(messages, 2000)
    assert [300 < entry.tokens < 400 for entry in context.ledger[2:]] == [True] * 5
    check_context(context)


def test_a_waiting_call_stays_and_cannot_be_exported():
    context = assemble([*TALK, call("a", "b"), result("a", "ok")], 90)
    assert context.messages[-2].calls
    for export in (context.to_openai, context.to_anthropic):
        with pytest.raises(RefmemError, match="'b' is still waiting"):
            export()


def test_an_abandoned_call_is_answered_and_an_orphan_is_left_out():
    context = assemble([result("x", "lost"), call("a"), user("Never mind.")], 200)
    assert [(entry.source, entry.status) for entry in context.ledger] == [
        ("turn 1", "dropped"),
        ("turn 2", "kept"),
        ("refmem", "kept"),
        ("turn 3", "kept"),
    ]
    check_context(context)
    with pytest.raises(RefmemError, match="answers no call"):
        assemble([user("Hi."), result("x", "lost")], 200)


def test_reused_and_illegal_ids_become_distinct():
    ids = ["a", "a", "fn.a:0", "fn:a.0"]
    messages = [m for n, id in enumerate(ids) for m in (call(id), result(id, str(n)))]
    turns = assemble(messages, 999).to_anthropic()["messages"][1:]
    uses = [turn["content"][0]["id"] for turn in turns[::2]]
    answers = [turn["content"][0] for turn in turns[1::2]]
    assert len(set(uses)) == 4
    assert [(a["tool_use_id"], a["content"][0]["text"]) for a in answers] == list(
        zip(uses, "0123", strict=True)
    )


def test_thinking_is_unchanged_and_goes_with_its_reply():
    thinking = {"type": "thinking", "thinking": "hmm " * 30, "signature": "s"}
    messages = [user("Why?"), assistant([thinking]), assistant("Because."), user("Oh.")]
    whole = assemble(messages, 999)
    assert whole.to_anthropic()["messages"][1]["content"][0] == thinking
    check_context(whole)
    assert statuses(assemble(messages, 40)) == ["dropped"] * 3 + ["kept"]


def test_a_developer_message_stays_first_and_is_counted():
    messages = [{"role": "developer", "content": "Be careful."}, *TALK[1:]]
    context = assemble(messages, budget := count_tokens(messages[:4]))
    assert said(context) == ["Be careful.", "turn 7", "turn 8", "turn 9"]
    assert context.tokens == budget and context.to_anthropic()["system"] == "Be careful."


def test_pins_beyond_the_budget_are_an_error_with_both_numbers():
    with pytest.raises(RefmemError, match=r"budget is 800 .* 900 pinned.*Raise the budget"):
        assemble([user("x " * 896, pinned=True), user("Go.")], 800, encoding=words)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"budget": 0}, "budget is 0"),
        ({"budget": "9"}, "budget is '9'"),
        ({"budget": 12}, "must stay"),
        ({"reserve": -1}, "reserve is -1"),
        ({"reserve": 500}, "must stay"),
        ({"policy": "best"}, "token_budget"),
        ({"policy": lambda groups, room: groups}, "had room for"),
        ({"policy": lambda groups, room: None}, "must return a list"),
        ({"tools": "search"}, "tool definitions"),
        ({"encoding": "klingon"}, "no encoding"),
    ],
)
def test_bad_settings_are_named(settings, complaint):
    with pytest.raises(RefmemError, match=complaint):
        assemble(TALK, **{"budget": 50, **settings})


def test_the_naive_cut_breaks_what_assemble_protects():
    messages = [system(), call("a"), result("a", "ok"), user("Next?")]
    context = naive_cut(messages, count_tokens(messages[2:]))
    assert statuses(context) == ["dropped", "dropped", "kept", "kept"]
    with pytest.raises(RefmemError, match="answers no call"):
        context.to_openai()


@settings(max_examples=400)
@given(conversations, st.integers(20, 500), st.integers(0, 30), st.sampled_from(POLICIES))
def test_any_conversation_fits_and_is_valid(messages, budget, reserve, policy):
    before = copy.deepcopy(messages)
    try:
        context = assemble(messages, budget, reserve=reserve, policy=policy)
    except RefmemError as error:
        assert "must stay" in str(error) and count_tokens(messages) + reserve > budget
        return
    check_context(context)
    assert messages == before and len(context.ledger) == len(messages)
    assert context.messages[0] == messages[0] and context.ledger[-1].status != "dropped"
    assert all(message in context.messages for message in messages if message.get("pinned"))
    assert context.messages == [e.message for e in context.ledger if e.status != "dropped"]


@pytest.mark.parametrize("encoding", ["smollm2", "o200k_base"])
def test_every_tau_bench_transcript(public_data, encoding):
    transcripts = json.loads(public_data("tau-bench-airline.json").read_bytes())
    public_data("tiktoken-cache")
    assert len(transcripts) == 200
    for messages in (transcript["traj"] for transcript in transcripts):
        for budget in (2000, 2500, 3000, 4000):
            context = assemble(messages, budget, encoding=encoding)
            check_context(context)
            assert context.messages[0] == messages[0] and context.messages[-1] == messages[-1]
