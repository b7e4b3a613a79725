"""The X-ray: its answers against real `assemble` calls, its reports, its command and its widget."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from refmem import RefmemError, assemble, count_tokens
from refmem.analysis.xray import constraints, examination
from refmem.analysis.xray.examination import xray
from refmem.cli import main
from refmem.context.policies import POLICIES, take
from refmem.lab.xray_panel import SAMPLE, SESSION, XRayPanel
from refmem.support import course
from refmem.transcripts import parse_transcripts, read_transcripts
from tests.chats import assistant, call, result, system, user, words
from tests.jupyterlab import browser, lab, open_lesson, run_all

RULES = ["Never push to main.", "Always use tabs.", "From now on, reply in French."]
PRODUCTION = "Never touch the production database."
KEY = "sk-proj-Ab3dEf6hIj9kLm2nOp5qRs8t"
HOSTILE = "<script>document.title=1</script><img src=x> $5 or $6 \x1b[2J\x9b\x07\u202e\ud83d\0"
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}


def conversation(rng):
    def filler():
        return "word " * rng.choice([0, 1, 3, 8, 20, 60])

    def tool_group():
        ids = rng.sample("abc", rng.randint(1, 3))
        answered = rng.sample(ids, len(ids) - (rng.random() < 0.15))
        content = [{"type": "text", "text": "x"}, IMAGE] if rng.random() < 0.05 else None
        results = [result(id, content or filler() * rng.choice([1, 4])) for id in answered]
        return [call(*ids), *results]

    makers = [
        lambda: [user(filler())],
        lambda: [user(f"{rng.choice(RULES)} {filler()}")],
        lambda: [assistant(filler())],
        lambda: [assistant(None, reasoning_content="hm"), assistant(filler())],
        tool_group,
        lambda: [result("orphan", filler())],
        lambda: [system(rng.choice([*RULES, "Be brief."]))],
    ]
    groups = rng.choices(makers, [3, 3, 3, 1, 6, 0.3, 0.3], k=rng.randint(1, 16))
    messages = [message for make in groups for message in make()]
    for message in messages:
        if message["role"] != "tool" and rng.random() < 0.04:
            message["pinned"] = True
    return messages


def contexts(messages, budget, **options):
    """The real context after each message, or None where `assemble` refuses."""
    for end in range(1, len(messages) + 1):
        try:
            yield assemble(messages[:end], budget, encoding=words, **options)
        except RefmemError:
            yield None


def first_loss(real, constraint):
    for turn, context in list(enumerate(real, 1))[constraint.turn - 1 :]:
        sent = context.messages if context else []
        held = any(constraint.text in m.text for m in sent if m.is_request or m.is_system)
        if not held and (context or turn == constraint.turn):
            return turn
    return None


@pytest.mark.parametrize("seed", range(300))
def test_a_replay_agrees_with_assemble_on_every_prefix(seed):
    rng = random.Random(seed)
    messages, budget, reserve = conversation(rng), rng.randint(15, 400), rng.choice([0, 7])
    report = xray(messages, budget, encoding=words, reserve=reserve)
    for policy in reversed(POLICIES):
        real = list(contexts(messages, budget, policy=policy, reserve=reserve))
        assert [c.lost_at[policy] for c in report.constraints] == [
            first_loss(real, c) for c in report.constraints
        ]
    refused = [turn for turn, context in enumerate(real, 1) if not context]
    assert [one.turn for one in report.unfit] == refused
    sizes = [moment.window and sum(moment.window.values()) for moment in report.timeline]
    assert sizes == [context and context.tokens + reserve for context in real]

    def keeps(budget, rules):
        real = list(contexts(messages, budget, reserve=reserve))
        fits = [
            bool(c) or m.get("tool_call_id") == "orphan"
            for c, m in zip(real, messages, strict=True)
        ]
        return all(not first_loss(real, c) and all(fits[c.turn - 1 :]) for c in rules)

    for one in report.constraints:
        assert keeps(one.budget, [one]) and not keeps(one.budget - 1, [one])
        pinned = [{**m, "pinned": True} if n == one.turn else m for n, m in enumerate(messages, 1)]
        after = list(contexts(pinned, budget, reserve=reserve, policy="last_n"))
        still_fits = all(new or not old for old, new in zip(real, after, strict=True))
        assert one.pin_fits == (still_fits and not first_loss(after, one))
    if smallest := report.smallest_budget:
        assert keeps(smallest, report.constraints)
        assert keeps(smallest + rng.randint(1, 200), report.constraints)
        assert not keeps(smallest - 1, report.constraints)


def long_chat(exchanges):
    messages = [user(rule) for rule in RULES]
    for n in range(exchanges):
        messages += [user(f"Step {n}."), call("a"), result("a", f"output {n} " * 20)]
    return messages


def test_each_message_is_counted_once():
    seen = []
    xray(long_chat(200), 2000, encoding=lambda text: seen.append(text) or words(text))
    assert seen.count("Step 7.") == seen.count("output 7 " * 20) == 1


def test_a_policy_is_asked_about_stretches_and_not_at_every_turn(monkeypatch):
    asked = []

    def spy(groups, room):
        asked.append(room)
        return POLICIES["token_budget"](groups, room)

    monkeypatch.setitem(POLICIES, "spy", spy)
    for budget in (20_000, 10**7):
        report = xray(long_chat(1000), budget, encoding=words)
        assert all(c.lost_at["spy"] == c.lost_at["token_budget"] for c in report.constraints)
    assert 0 < len(asked) < 200  # Of 3,003 turns, for three rules at two budgets.


@pytest.mark.parametrize("seed", range(20))
def test_a_new_policy_needs_no_change_to_the_replay(monkeypatch, seed):
    def requests_only(groups, room):
        return take((g for g in reversed(groups) if g.messages[0].is_request), room)

    monkeypatch.setitem(POLICIES, "requests_only", requests_only)
    messages = [user(RULES[0]), *conversation(random.Random(seed))]
    report = xray(messages, 80, encoding=words)
    real = list(contexts(messages, 80, policy=requests_only))
    for one in report.constraints:
        assert one.lost_at["requests_only"] == first_loss(real, one)
    assert "requests_only" in report.to_html()


def test_the_sample_loses_a_constraint_and_its_summary_omits_it():
    report = xray(read_transcripts(SAMPLE), 1000)
    texts = [one.text for one in report.constraints]
    assert len(texts) >= 3 and not report.exact and not report.unfit
    assert "What the reader skipped" in report.to_text()
    rule = report.constraints[texts.index(PRODUCTION)]
    assert rule.turn == 1 and rule.lost_at["token_budget"] and rule.pin_fits
    (compaction,) = report.compactions
    assert [texts[s.constraint - 1] for s in compaction.constraints if not s.verbatim] == [
        PRODUCTION
    ]
    enough = xray(read_transcripts(SAMPLE), report.smallest_budget)
    assert not any(one.lost_at["token_budget"] for one in enough.constraints)
    for shown in (report.to_text(), report.to_html(), json.dumps(report.to_json())):
        assert "simulation" in shown and "estimates" in shown
    assert report.to_json()["format"] == 1


def test_a_compaction_may_have_no_summary_and_no_turn_after_it():
    (sample,) = read_transcripts(SAMPLE)
    report = xray(replace(sample, compactions=[1, len(sample.messages)]), 1000)
    assert [one.summary_tokens for one in report.compactions] == [None, None]
    assert "no summary" in report.to_text()


def test_counts_are_exact_only_in_a_vocabulary_that_the_caller_names():
    messages = [user("Hello")]
    assert not xray(messages, 99).exact and xray(messages, 99, encoding="smollm2").exact
    assert xray(messages, 99).tokens == count_tokens(messages)
    assert not xray(read_transcripts(SAMPLE), 99, encoding="smollm2").exact


def test_constraints_are_few_and_can_be_added_and_ignored():
    messages = [user(f"Never open door {n}.") for n in range(20)]
    messages += [user("My name is Ada.\n```\nAlways use this code.\n```")]
    report = xray(
        messages, 99, constraints=["name  IS ada"], ignore=["door 0", "xyz"], encoding=words
    )
    texts = [one.text for one in report.constraints]
    assert texts[:3] == ["name  IS ada", "Never open door 1.", "Never open door 2."]
    assert len(texts) == 9 and "of 19 sentences" in report.notes[1] and "xyz" in report.notes[0]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no messages"),
        ("chat.json", {}, "read_transcripts"),
        (7, {}, "list of messages"),
        ([user("Hi")], {"budget": 0}, "budget"),
        ([user("Hi")], {"prices": {"input": 3}}, "Give prices"),
        ([user("Hi")], {"prices": {"input": 3, "output": float("nan")}}, "Give prices"),
        ([user("Hi")], {"prices": {"input": 3, "output": 1, "cached": 1}}, "Give prices"),
        ([user("Hi")], {"reserve": -1}, "reserve"),
        ([user("Hi")], {"constraints": "Hi"}, "list of texts"),
        ([user("Hi")], {"ignore": [" "]}, "none empty"),
        ([user("Hi")], {"constraints": ["bye"]}, "No user or system message"),
        ([user("Hi")], {"conversation": 2}, "from 1 to 1"),
        ([user("Hi")], {"encoding": "nonesuch"}, "no encoding"),
    ],
)
def test_mistakes_are_explained(source, options, message):
    with pytest.raises(RefmemError, match=message):
        xray(source, **{"budget": 99, **options})


def planted(text):
    """A transcript with `text` in every place from which a report quotes."""
    (sample,) = read_transcripts(SAMPLE)
    messages = [
        user(f"Never send {text}"),
        call("a", name=text),
        result("a", "." * 65 + f" {text}"),
    ]
    messages = assemble(messages, 10**6).messages
    return replace(sample, title=text, messages=messages, skipped=[text], compactions=[])


def reports(report):
    return report.to_text(), report.to_html(), json.dumps(report.to_json())


def test_secrets_are_masked_before_they_are_shortened():
    for shown in (*reports(xray(planted(KEY), 999)), *reports(xray(planted(KEY)))):
        assert KEY[:9] not in shown and "[secret]" in shown
    assert all(KEY in shown for shown in reports(xray(planted(KEY), 999, show_secrets=True)))


def test_a_title_made_of_opening_words_is_masked_before_it_is_cut():
    data = json.dumps([user(f"{'.' * 47} {KEY}")]).encode()
    assert KEY[:9] not in xray(parse_transcripts(data, "chat.json"), 999).title


def test_a_turn_that_cannot_fit_is_reported_beside_the_verdict():
    report = xray([user(RULES[0]), user("word " * 500), user("Hi")], 99, encoding=words)
    assert [(one.turn, one.needs) for one in report.unfit] == [(2, 507)]
    assert (
        "1 turn cannot be sent" in report.to_text() and "needs a budget of 507" in report.to_html()
    )


def test_a_secret_is_masked_when_only_its_surroundings_give_it_away():
    messages = [user("The password: tangerine"), user("api_key:\n    clementine")]
    for shown in reports(xray(messages, 99, constraints=["tangerine", "clementine"])):
        assert "tangerine" not in shown and "clementine" not in shown


@pytest.mark.parametrize("budget", [None, 999])
def test_text_stays_text_in_the_terminal(budget):
    text = xray(planted(HOSTILE), budget).to_text()
    assert text.replace("\n", "").isprintable() and r"\x1b[2J" in text and r"\u202e" in text


@pytest.mark.parametrize("budget", [None, 999])
def test_text_stays_text_in_chromium(tmp_path, budget):
    (path := tmp_path / "xray.html").write_bytes(xray(planted(HOSTILE), budget).to_html().encode())
    with browser() as chromium:
        page, requests = chromium.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert requests == [path.as_uri()] and not page.locator("script, img").count()
        text = page.inner_text("body")
        assert text.count("<script>document.title=1</script><img src=x> $5 or $6") >= 3
        assert "\u202e" not in text and "<script>" in page.title()


@pytest.fixture
def two_chats(tmp_path):
    chats = [
        [user("Never push to main.")],
        [user("Always use tabs."), assistant("No."), user("Good.")],
    ]
    path = tmp_path / "chats.jsonl"
    path.write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
    return path


def test_the_command_chooses_the_longest_conversation_and_says_so(two_chats, capsys):
    assert main(["xray", str(two_chats), "--budget", "99"]) == 0
    assert "2 of 2 in the file, the longest" in capsys.readouterr().out
    assert main(["xray", str(two_chats), "--budget", "99", "--conversation", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["constraints"][0]["text"] == "Never push to main."


def test_a_conversation_is_chosen_by_a_part_of_its_title():
    chats = [planted(title) for title in ("Rome trip", "Oslo trip", KEY)]
    assert xray(chats, 999, conversation="oslo").title == "Oslo trip"
    with pytest.raises(RefmemError, match="2 conversations match 'trip'.*1. Rome trip"):
        xray(chats, 999, conversation="trip")
    with pytest.raises(RefmemError, match=r"3. \[secret\]"):
        xray(chats, 999, conversation="Paris")


def test_the_page_never_overwrites_the_transcript(two_chats, tmp_path, capsys):
    before = two_chats.read_bytes()
    os.link(two_chats, link := tmp_path / "link.html")
    for out in (two_chats, link, tmp_path):
        assert main(["xray", str(two_chats), "--budget", "99", "--html", str(out)]) == 1
        assert "Give --html" in capsys.readouterr().err
    assert two_chats.read_bytes() == before


@pytest.mark.parametrize("page", [False, True])
def test_the_command_needs_no_lab_and_no_unicode_terminal(tmp_path, page):
    absent = ["ipywidgets", "matplotlib", "IPython", "ctranslate2", "refmem.lab"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import refmem.__main__"
    options = ["--html", str(tmp_path / "xray.html")] if page else []
    command = [sys.executable, "-c", code, "xray", str(SAMPLE), "--budget", "1000", *options]
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=True)
    assert PRODUCTION in ((tmp_path / "xray.html").read_text("utf-8") if page else done.stdout)


def test_a_vocabulary_that_cannot_be_downloaded_is_explained(tmp_path):
    env = {**os.environ, "REFMEM_CACHE": str(tmp_path), "HF_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "refmem", "xray", str(SAMPLE), "--budget", "1000"]
    env["HF_HUB_OFFLINE"] = "1"
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 1 and "Check the network" in done.stderr


def upload(panel, data):
    file = {"name": "chat.json", "type": "", "size": len(data), "content": memoryview(data)}
    panel.upload.value = ({**file, "last_modified": datetime.now(UTC)},)


def test_the_panel_opens_on_the_sample_and_edits_the_list():
    panel = XRayPanel()
    assert PRODUCTION in panel.still() and "text/html" in panel._repr_mimebundle_()
    found = len(panel.report.constraints)
    panel.budget.value = panel.report.smallest_budget
    assert "loses none" in panel.view.value
    panel.words.value = "nobody said this"
    panel.add.click()
    assert "No user or system message" in panel.view.value and PRODUCTION in panel.view.value
    panel.words.value = "a cent out"
    panel.add.click()
    assert panel.report.constraints[0].added and len(panel.report.constraints) == found + 1
    for left in range(found, -1, -1):
        panel.remove.click()
        assert len(panel.report.constraints) == left
    panel.restore.click()
    assert len(panel.report.constraints) == found


def test_the_panel_takes_uploads(two_chats):
    panel = XRayPanel()
    upload(panel, b"\x00\x01")
    assert "⚠" in panel.view.value and PRODUCTION in panel.view.value
    upload(panel, two_chats.read_bytes())
    assert "Always use tabs." in panel.view.value
    panel.conversation.value = 1
    assert "Never push to main." in panel.view.value
    upload(panel, json.dumps([user(f"Never send {KEY} {HOSTILE}")]).encode())
    for shown in (panel.view.value, str(panel.listed.options), str(panel.conversation.options)):
        assert KEY not in shown and shown.isprintable()
    assert "<script>" not in panel.view.value
    panel.remove.click()
    assert not panel.report.constraints


def test_the_panel_switches_between_what_happened_and_what_if():
    panel = XRayPanel(SESSION, budget=None)
    assert "Compaction lost 1" in panel.view.value and panel.budget.disabled
    panel.what_if.value = True
    assert panel.report.budget == 1000 and "simulation" in panel.view.value
    upload(panel, SESSION.read_bytes())
    assert panel.report.budget is None


def test_an_upload_that_is_too_large_is_explained_in_jupyterlab(tmp_path):
    (large := tmp_path / "large.jsonl").write_bytes(SESSION.read_bytes() * 250)
    cell = nbformat.v4.new_code_cell("from refmem.lab import XRayPanel\nXRayPanel()")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    with browser() as chromium, lab(tmp_path) as address:
        notebook = nbformat.v4.new_notebook(cells=[cell], metadata=kernel)
        nbformat.write(notebook, tmp_path / "course" / "upload.ipynb")
        page = chromium.new_page()
        page.goto(f"{address}/?token=test")
        open_lesson(page, "upload.ipynb")
        run_all(page)
        panel = page.locator(".refmem-panel", has_text="Upload a transcript")
        warning = panel.get_by_role("alert", include_hidden=True)
        for file in (large, SESSION, large):
            with page.expect_file_chooser() as chooser:
                panel.get_by_role("button", name="Upload a transcript").click()
            chooser.value.set_files(file)
            expect(warning).to_be_visible(visible=file is large)
            if file is SESSION:
                expect(panel).to_contain_text("Compaction lost 1")


def test_with_no_budget_it_shows_what_the_file_records():
    log = [json.loads(line) for line in SESSION.read_bytes().splitlines()]
    usage = [record["message"]["usage"] for record in log if record["type"] == "assistant"]
    sent = [sum(one.values()) - one["output_tokens"] for one in usage]
    cached = sum(one["cache_read_input_tokens"] for one in usage)
    output = sum(one["output_tokens"] for one in usage)
    prices = {"input": 2, "output": 10, "cache_read": 0.2}
    report = xray(read_transcripts(SESSION), prices=prices)
    calls = report.actual.calls
    assert [call.tokens for call in calls] == [sum(call.window.values()) for call in calls] == sent
    assert all(abs(call.window["unrecorded"] - 5200) < 50 for call in calls)
    assert all(abs(sum(c.tools.values()) - c.window.get("tool", 0)) < 5 for c in calls)
    cost = (2 * (sum(sent) - cached) + 0.2 * cached + 10 * output) / 1e6
    assert report.actual.cost == pytest.approx(cost)
    breaks = [call.cache_break for call in calls if call.cache_break]
    assert breaks == ["a pause of 47 minutes"]
    assert [(one.path, len(one.turns)) for one in report.actual.rereads] == [("billing/tax.py", 5)]
    (compaction,) = report.compactions
    assert (compaction.before, compaction.after) == (max(sent), sent[sent.index(max(sent)) + 1])
    fates = {report.constraints[s.constraint - 1].text: s.fate for s in compaction.constraints}
    assert fates == {
        PRODUCTION: "lost",
        "Always run the tests before committing.": "verbatim",
        "Never push directly to main.": "reworded",
    }


def test_it_opens_with_five_findings_that_name_real_lessons():
    report = xray(read_transcripts(SESSION))
    lessons = "".join(path.read_text("utf-8")[:300] for path in course.lessons())
    assert len(report.findings) == 5 and PRODUCTION in report.findings[0].evidence
    assert report.findings[0].turn == report.compactions[0].turn
    for shown in (report.to_text(), report.to_html()):
        assert shown.index(report.findings[-1].title) < shown.index("sizes recorded")
    assert all(f"# {one.lesson}" in lessons and one.remedy for one in report.findings)
    assert "--html" in report.to_text()


def test_a_file_with_no_usage_is_called_an_estimate():
    report = xray(read_transcripts(SAMPLE))
    (compaction,) = report.compactions
    assert not report.actual.recorded and compaction.after < compaction.before / 2
    assert "records no usage" in report.to_text() and "sizes recorded" not in report.to_html()
    assert "Nothing stands out" in xray([user("Hi")]).to_text()


def session(*entries):
    """A transcript of messages, in which a number is a reply whose window had that size."""
    reply = assistant("Done.")
    log = [reply | {"usage": {"prompt_tokens": e}} if type(e) is int else e for e in entries]
    return parse_transcripts(json.dumps(log).encode(), "chat.json")


def test_a_window_that_shrinks_with_no_record_is_a_finding():
    report = xray(session(user("Hi"), 9000, user("Go on."), 3000))
    assert (report.findings[0].turn, report.findings[0].title[:17]) == (4, "The window shrank")
    assert min(report.actual.calls[1].window.values()) >= 0


@pytest.mark.parametrize(
    ("rule", "line", "survives"),
    [
        (PRODUCTION, "Do not modify the production database.", True),
        ("Only deploy to staging.", "Deploys go to staging only.", True),
        ("Only deploy to staging.", "Deployed to staging.", False),
        ("Use tabs, not spaces.", "Use spaces, not tabs.", False),
        (PRODUCTION, "The production database has 4,000 invoices.", False),
    ],
)
def test_a_rule_survives_by_its_meaning_and_not_by_its_words(rule, line, survives):
    log = session(user(rule), 50, {"type": "compaction"}, user(f"Summary:\n- {line}"), 40)
    (survival,) = xray(log, constraints=[rule]).compactions[0].constraints
    assert (survival.fate == "reworded") == survives and survival.closest == line


def test_a_rule_that_the_summary_only_reports_is_not_called_lost():
    rule = "Ask me before deleting files."
    line = "Summary. The user wants confirmation before any file is removed."
    report = xray(session(user(rule), 50, {"type": "compaction"}, user(line)), constraints=[rule])
    assert report.compactions[0].constraints[0].fate in ("unsure", "reworded")


def test_a_rule_whose_turn_the_harness_kept_is_not_lost():
    log = read_transcripts(Path(__file__).with_name("fixtures") / "transcripts" / "codex.jsonl")
    report = xray(log, constraints=["No stairs"])
    assert [one.text for one in report.constraints] == ["No stairs"]  # Not the rule in AGENTS.md.
    assert report.compactions[0].constraints[0].fate == "kept"


def test_rules_are_what_the_judge_says_they_are():
    rules = ["You must not touch the production database.", "Only deploy to staging."]
    noise = ["This should work now", "ERROR: you must never see this", "Why does it always fail?"]
    noise.append("<system-reminder>Never mention this reminder.</system-reminder>")
    report = xray([user(text) for text in rules + noise])
    assert sorted(one.text for one in report.constraints) == sorted(rules)


def test_a_chat_has_rules_that_are_too_unclear_for_an_agent_at_work(monkeypatch):
    rule = "we're a british publisher so it's UK spelling throughout please"
    chat = [user(rule), assistant("Of course."), user("Book a table for four at seven tomorrow.")]
    assert [one.text for one in xray(chat).constraints] == [rule]
    assert not xray([*chat, call("a"), result("a", "Booked.")]).constraints
    monkeypatch.setattr(constraints, "MOST_JUDGED", 1)
    assert "only the clearest rules" in xray(chat).notes[0]


@pytest.mark.parametrize(
    "giving",
    [
        [user("My password is Tr0mbone77.")],
        [assistant("What is the password?"), user("Tr0mbone77")],
        [call("a"), result("a", "PORT=80\nDB_PASSWORD=Tr0mbone77\nDEBUG=0")],
    ],
    ids=["said", "answered", "read"],
)
def test_a_secret_is_masked_wherever_it_is_echoed(giving):
    echoes = [assistant(f"I will try Tr0mbone77 now. {'Soon. ' * 50}")] * 6
    read = {"name": "read", "arguments": '{"path": "Tr0mbone77/a.txt"}'}
    reads = [assistant(None, tool_calls=[{"id": "r", "function": read}]), result("r", "x")] * 3
    ending = [{"type": "compaction"}, user("Summary: never type Tr0mbone77 anywhere else.")]
    [log] = session(*giving, *echoes, *reads, user("Never print Tr0mbone77 in a log."), *ending)
    for budget in (None, 999):
        for shown in reports(xray(replace(log, title="On Tr0mbone77"), budget)):
            assert "tr0mbone77" not in shown.lower() and "I will try [secret] now" in shown


def test_with_no_file_the_command_lists_recent_sessions(tmp_path, monkeypatch, capsys):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert main(["xray"]) == 1 and "Give a FILE" in capsys.readouterr().err
    names = [".claude/projects/app/1.jsonl", ".codex/sessions/2026/01/02/rollout-2.jsonl"]
    paths = [tmp_path / name for name in [*names, ".gemini/tmp/app/chats/session-3.json"]]
    for day, path in enumerate(paths, 1):
        path.parent.mkdir(parents=True)
        path.touch()
        os.utime(path, (day * 86_400, day * 86_400))
    assert main(["xray"]) == 0
    listed = capsys.readouterr().out.splitlines()[1:]
    assert [line.split(" MB  ")[1] for line in listed] == list(map(str, reversed(paths)))


def test_the_command_takes_prices(capsys):
    assert main(["xray", str(SESSION), "--prices", "input=1000000, output=0", "--json"]) == 0
    actual = json.loads(capsys.readouterr().out)["actual"]
    assert actual["cost"] == sum(call["tokens"] for call in actual["calls"])


def test_a_log_too_long_to_search_for_echoes_says_so(monkeypatch):
    monkeypatch.setattr(examination, "MOST_SEARCHED", 1)
    report = xray(planted(KEY))
    assert "echoes may not be" in report.notes[0] and KEY[:9] not in report.to_html()
