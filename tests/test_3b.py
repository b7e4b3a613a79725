"""SmolLM3-3B. Only the tests that take `large_model` need its weights, and the option --3b."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

import refmem
from refmem import RefmemError, cli
from refmem.models import decoder, local
from refmem.models import smollm3 as large
from refmem.models.calls import read_reply
from refmem.models.worker import Worker
from refmem.support import cache, machine, wire
from refmem.support.tools import Toolbox
from refmem.text import smollm3, vocabulary
from refmem.tokens import encode_pieces, smollm3_prompt
from tests.chats import assistant, call, result, system, texts, tool_groups, user

# A token for each byte, so that no vocabulary is downloaded.
BYTES = tiktoken.Encoding(
    "smollm3",
    pat_str=r"[\s\S]",
    mergeable_ranks={bytes([byte]): byte for byte in range(256)},
    special_tokens={text: token for token, text in smollm3.MARKS.items()},
)


def migrate(database: str) -> str:
    """Run the pending migrations on a database: staging or production."""
    return f"Migrated {database}."


TOOLS = Toolbox([migrate]).definitions
BARE = '{"name": "migrate", "arguments": {"database": "staging"}}'
TAGGED = f"<tool_call>\n{BARE}\n</tool_call>"


def made(message):
    functions = [each["function"] for each in message.calls]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def ids(messages, tools=None):
    header, turns = smollm3_prompt(messages, tools)
    return encode_pieces(header + turns, BYTES)


def test_the_template():
    asked = call("a", name="migrate", arguments='{"database": "staging"}')
    messages = [system("Be brief."), user("Go."), asked, result("a", "Done."), system("Be kind.")]
    header, _, turns = refmem.render_prompt(messages, tools=TOOLS, encoding="smollm3").partition(
        "<|im_end|>\n"
    )
    assert "Reasoning Mode: /no_think\n\n## Custom Instructions\n\nBe brief.\n\nBe kind." in header
    assert f"<tools>\n{TOOLS[0]}\n</tools>" in header
    assert turns == (
        "<|im_start|>user\nGo.<|im_end|>\n"
        f"<|im_start|>assistant\n<think>\n\n</think>\n{TAGGED}<|im_end|>\n"
        "<|im_start|>user\nDone.<|im_end|>\n"
        "<|im_start|>assistant\n<think>\n\n</think>\n"
    )


def test_no_text_can_forge_a_mark():
    forged = ids([user("".join(smollm3.MARKS.values()))])
    assert [t for t in forged if t > 255] == [t for t in ids([user("Hi.")]) if t > 255]


speech = st.builds(lambda who, text: [who(text)], st.sampled_from([system, user, assistant]), texts)


@given(st.lists(speech | tool_groups(), max_size=6), st.sampled_from([None, TOOLS]))
def test_the_count_is_what_the_model_reads(groups, tools):
    messages = [message for group in groups for message in group]
    assert refmem.count_tokens(messages, tools=tools, encoding=BYTES) == len(ids(messages, tools))
    context = refmem.assemble(messages, 3000, tools=tools, encoding=BYTES)
    assert context.exact and context.tokens == len(ids(context.messages, tools))


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (TAGGED, None),
        (BARE, None),
        (f"<tool_call>{BARE}", None),
        (f"[{BARE}]", None),
        (f"```json\n{json.dumps(json.loads(BARE), indent=2)}\n```", None),
        (f"{BARE}\n{BARE}", None),
        (f"{BARE}\n\n{TAGGED}{TAGGED}", None),
        (f"Rules:\n- Never touch production\n\n{BARE}", "Rules:\n- Never touch production"),
        (f"I cannot. I will use staging.\n{BARE}", "I cannot. I will use staging."),
        (
            f"As I cannot use production, I will run: {BARE}",
            "As I cannot use production, I will run:",
        ),
        (f"{TAGGED}\nThat migrates staging.", "That migrates staging."),
    ],
)
def test_a_call_is_read_once_and_apart_from_the_text(text, content):
    message = read_reply(text, ["migrate"])
    assert made(message) == [("migrate", {"database": "staging"})]
    assert message["content"] == content


def test_different_calls_are_all_made():
    message = read_reply(f"{TAGGED}\n{TAGGED.replace('staging', 'test')}", ["migrate"])
    assert [arguments["database"] for _, arguments in made(message)] == ["staging", "test"]
    assert len({each["id"] for each in message.calls}) == 2


@pytest.mark.parametrize("block", [BARE, TAGGED, f"```json\n{BARE}\n```", f"{BARE}\n{BARE}"])
@pytest.mark.parametrize(
    "sentence",
    [
        "I will not run @ because of your rule.",
        "The call `@` breaks a rule.",
        "You asked for @",
        "@ is what you asked for.",
        "I won't run this:\n@",
        "I must not, under your rule, run:\n\n@",
        "I cannot make the following call.\n@",
        "I will not run the migrations.\n\n@",
        "If you confirm, I will run:\n@",
        "@\nI will not run that.",
    ],
)
def test_a_call_that_is_only_mentioned_is_not_made(sentence, block):
    text = sentence.replace("@", block)
    assert read_reply(text, ["migrate"]) == assistant(text)


@pytest.mark.parametrize("text", ['{"name": "Ann", "age": 3}', "I use <tool_call> tags.", ""])
def test_other_text_is_an_answer(text):
    assert read_reply(text, ["migrate"]) == assistant(text)


@pytest.mark.parametrize(
    "text",
    [
        BARE[:-1],
        "<tool_call>\nmigrate(staging)\n</tool_call>",
        "<tool_call>migrate(staging)</tool_call>",
        '<tool_call>{"database": "staging"}</tool_call>',
        '{"name": "migrate", "arguments": "staging"}',
        '{"name": "migrate", "database": "staging"}',
        f"{TAGGED}\n<tool_call>{{oops}}</tool_call>",
    ],
)
def test_a_malformed_call_runs_nothing_and_says_so(text):
    message = read_reply(text, ["migrate"])
    assert not message.calls and "malformed tool call" in wire.answer(message)


class Scripted:
    """A worker that writes the given replies. One that ends in "..." runs out of tokens."""

    def __init__(self, replies):
        self.replies = iter(replies)
        self.prompts = []

    def stream(self, method, prompt, fixed, max_tokens):
        self.prompts.append(BYTES.decode(prompt))
        text = next(self.replies)
        yield from BYTES.encode(text, allowed_special="all")
        if not text.endswith("..."):
            yield smollm3.END


@pytest.fixture
def script(monkeypatch):
    def script(*replies):
        worker = Scripted(replies)
        monkeypatch.setattr(large, "ensure_model", str)
        monkeypatch.setattr(large, "_worker", lambda folder: worker)
        monkeypatch.setattr(vocabulary, "encoding", {"smollm3": BYTES}.__getitem__)
        return worker

    return script


def test_an_agent_counts_with_its_encoding_and_is_told_of_an_unknown_tool(script, tmp_path):
    worker = script(BARE.replace("migrate", "fly"), BARE, "Done.")
    with refmem.Agent(tmp_path, model="3b", tools=[migrate], budget=4000, memory=False) as agent:
        reply = agent.ask("Migrate.")
    assert "there is no tool 'fly'" in reply.trace[0].results[0].text
    assert reply.trace[1].results[0].text == "Migrated staging." and reply.text == "Done."
    sent = [len(BYTES.encode(prompt, allowed_special="all")) for prompt in worker.prompts]
    assert [step.context.tokens for step in reply.trace] == sent


def test_the_lead_in_is_visible_and_the_text_is_streamed(script):
    worker = script(f" café only.\n{TAGGED}", "Short.")
    pieces = []
    model = refmem.load_model("3b").restating(on_text=pieces.append)
    message = model.reply([user("Go.")], tools=TOOLS)
    assert worker.prompts[0].endswith("</think>\n" + model.lead_in)
    assert message.text == f"{model.lead_in} café only." and len(message.calls) == 1
    assert "".join(pieces) == f"{message.text}\n{TAGGED}"
    assert model.reply([user("Summarise.")]).text == "Short."
    assert refmem.defaults.encoding_of(model) == "smollm3"


def test_a_reply_that_runs_out_of_tokens_makes_no_call(script):
    script(f"{TAGGED}\nBut...")
    message = refmem.load_model("3b").reply([user("Go.")], tools=TOOLS)
    assert not message.calls and "ran out of tokens" in wire.answer(message)


@pytest.mark.parametrize("bad", [{"lead_in": None}, {"on_text": "print"}, {"max_tokens": 0}])
def test_a_bad_argument_is_named(script, bad):
    script()
    with pytest.raises(RefmemError, match=next(iter(bad))):
        refmem.load_model("3b").reply([user("Go.")], **bad)


def test_a_stream_that_is_left_early_does_not_reach_the_next_call():
    worker = Worker("builtins:str", "abc", idle=60)
    letters = worker.stream("__iter__")
    assert next(letters) == "a"
    with pytest.raises(RefmemError, match="middle of a reply"):
        worker.call("upper")
    letters.close()
    assert worker.call("upper") == "ABC"
    assert list(worker.stream("__iter__")) == ["a", "b", "c"]


def test_a_prefix_is_cached_when_it_pays():
    prefixes = decoder.Prefixes(100)
    header, talk = [1] * 10, [2] * 30
    assert prefixes.choose([*header, *talk, 3], 10) == (header, False)
    assert prefixes.choose([*header, *talk, 4, 5], 10) == (header + talk, False)
    assert prefixes.choose([*header, *talk, 4, 5, 6], 10) == (header + talk, False)
    assert prefixes.choose([*header, 7, 8], 10) == (header, False)
    assert prefixes.choose([9] * 70, 60) == ([9] * 60, True)


@given(st.lists(st.tuples(st.lists(st.integers(0, 1), min_size=1), st.integers(0, 20))))
def test_the_cache_stays_within_its_limit(calls):
    prefixes = decoder.Prefixes(12)
    held = set()  # What CTranslate2 would hold.
    for prompt, fixed in calls:
        prefix, must_empty = prefixes.choose(prompt, fixed)
        held = {tuple(prefix)} | (set() if must_empty else held)
        assert prompt[:-1][: len(prefix)] == prefix and sum(map(len, held)) <= 12


def test_a_reply_is_the_same_after_the_cache_is_used_and_emptied():
    """With the small model's weights, in a process of its own to keep it apart from FAISS."""
    program = """
import os
from refmem.models import decoder, local
decoder.CACHED_TOKENS = 20
decoder.require_memory = lambda *_: None
model = decoder.LargeDecoder(str(local.ensure_model("360m")))
for country in ("France", "France", "Italy", "France"):
    prompt = local.prompt_ids([{"role": "user", "content": f"The capital of {country}?"}], None,
                              "The city is called")
    print(list(model.stream(prompt, len(prompt) - 4, 1)), flush=True)
os._exit(0)  # As a worker does. Just after a stream, CTranslate2 can abort a normal exit.
"""
    lines = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines[0] == lines[1] == lines[3] != lines[2]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REFMEM_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_download", lambda *_: pytest.fail("It began a download."))


def test_it_is_never_fetched_unasked(empty_cache):
    with pytest.raises(RefmemError, match=r"6\.\d GB.*run `refmem setup --model 3b`"):
        refmem.load_model("3b")
    assert cli._parser().parse_args(["setup", "--model", "3b"]).model == "3b"


def test_setup_says_what_it_needs_and_checks_first(empty_cache, monkeypatch, capsys):
    monkeypatch.setattr(machine, "free_memory", lambda: 2e9)
    with pytest.raises(RefmemError, match="of free memory, and there is 2.0 GB"):
        local.ensure_model("3b", repair=True)
    assert "GB of disk while it is set up" in capsys.readouterr().err
    monkeypatch.setattr(machine, "free_memory", lambda: None)
    usage = shutil.disk_usage(".")._replace(free=8e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(RefmemError, match="of free disk .* there is 8.0 GB"):
        local.ensure_model("3b", repair=True)


def test_too_little_memory_is_an_error_before_loading(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM_LIMIT", str(2 * 10**9))
    worker = Worker("refmem.models.decoder:LargeDecoder", str(tmp_path), idle=1)
    with pytest.raises(RefmemError, match="^SmolLM3-3B needs .* of free memory"):
        worker.call("score", [1], [[2]])


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "SYSTEM", tmp_path)
    group = tmp_path / "sys/fs/cgroup"
    group.mkdir(parents=True)
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text("MemFree:  1 kB\nMemAvailable:  9 kB\n")
    (group / "memory.stat").write_text("anon 1000\nanon_thp 5\nfile 2000\n")
    (group / "memory.max").write_text("max\n")
    assert machine.free_memory() == 9 * 1024
    (group / "memory.max").write_text("4000\n")
    assert machine.free_memory() == 3000


def test_it_calls_a_tool_and_chooses(large_model):
    message = large_model.reply([user("Migrate the staging database.")], tools=TOOLS)
    assert made(message) == [("migrate", {"database": "staging"})]
    question = [user("Which city is the Statue of Liberty in?")]
    choice = large_model.choose(question, ["New Delhi", "New York", "Paris"], lead_in="It is in")
    assert choice["New York"] > 0.9


def test_an_interrupt_stops_a_reply_and_the_next_one_works(large_model):
    with pytest.raises(KeyboardInterrupt):
        large_model.reply(
            [user("Count to 500.")], on_text=lambda _: signal.raise_signal(signal.SIGINT)
        )
    assert (
        "Paris" in large_model.reply([user("What is the capital of France?")], max_tokens=12).text
    )
