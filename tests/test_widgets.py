"""Every control of every widget after lesson 00, moved through its values with a fake model."""

from itertools import chain

import ipywidgets as widgets
import pytest

from refmem import LongTermMemory, lab, token_budget
from refmem.lab import progress
from refmem.lab.checker import exercises
from refmem.protocols import Choice
from tests.chats import Scripted

HOSTILE = "<img src=x> $5"


class Fake(Scripted):
    def choose(self, messages, options, **_):
        return Choice(dict.fromkeys(options, 1), "a fake")


def ours(name):
    return exercises()[name].solution


def store(archive=False):
    memory = LongTermMemory(":memory:")
    memory.remember(f"The logo is {HOSTILE}", source=HOSTILE, key="logo", valid_from="2024-01-01")
    return lab.heron().archive(memory) if archive else memory


def methods():
    return {"first turns": lambda text, k: ["1.1", "1.2"][:k]}


MODEL, SCENARIO = Fake("A summary."), lab.load_scenario("migration")
WIDGETS = {
    "TokenViewer": lambda: lab.TokenViewer("Hello"),
    "PolicyRace": lambda: lab.PolicyRace(lab.load_scenario("migration-with-tools"), budget=110),
    "NoiseLab": lambda: lab.NoiseLab(SCENARIO, MODEL, repair=ours("restate")),
    "ThreeLayers": lambda: lab.ThreeLayers(SCENARIO, MODEL),
    "HandOff": lambda: lab.HandOff(SCENARIO, MODEL, {"a": HOSTILE}, write=ours("write_brief")),
    "Survival": lambda: lab.Survival(
        ["Always be kind.", HOSTILE], MODEL, strategy=ours("carry_rules")
    ),
    "ThreeDays": lambda: lab.ThreeDays(MODEL, load=ours("load_index")),
    "StoreBrowser": lambda: lab.StoreBrowser(
        store(), ["default", "b"], times=["2023-01-01"], current=ours("current")
    ),
    "Cards": lambda: lab.Cards([("tool", HOSTILE)], gate=ours("refuse")),
    "SearchLab": lambda: lab.SearchLab(store(archive=True), "billing", fuse=ours("fuse")),
    "Tradeoff": lambda: lab.Tradeoff(lab.heron(), methods(), metric=ours("recall_at_k")),
    "Clinic": lambda: lab.Clinic(
        [("memory stale", lab.patient("memory stale"))], rule=ours("is_noisy")
    ),
    "Scoreboard": lambda: lab.Scoreboard(MODEL, {"yours": token_budget}),
    "Interview": lambda: lab.Interview(),
}


def moves(widget):
    """Uses each control in turn, pausing after each move, and puts sliders back."""
    for child in getattr(widget, "children", ()):
        yield from moves(child)
    if isinstance(widget, widgets.Button):
        yield widget.click()
    elif isinstance(widget, widgets.IntSlider):
        yield from (setattr(widget, "value", v) for v in (widget.min, widget.max, widget.value))
    elif isinstance(widget, widgets.Checkbox | widgets.Text):
        yield setattr(
            widget, "value", HOSTILE if isinstance(widget.value, str) else not widget.value
        )
    elif hasattr(widget, "options"):
        yield from (setattr(widget, "index", n) for n in reversed(range(len(widget.options))))


@pytest.mark.parametrize("name", WIDGETS)
def test_every_control_works_and_text_stays_text(name):
    panel, seen = WIDGETS[name](), set()
    for _ in chain([None], moves(panel.widget)):
        panel.wait()
        seen.add(shown := panel.view.value + panel.answer.value + panel.still())
        assert "<img src=x" not in shown and ("<b>⚠" not in shown or "must stay" in shown)
    assert len(seen) > 1 or name == "Scoreboard"


def test_a_saved_interview_answer_is_picked_again():
    question = "2. If the window is a desk, what is long-term memory?"
    progress.record("interview", question, "A bigger desk")
    assert "never reads the store" in lab.Interview().feedback[1].value


def test_a_second_click_on_forget_takes_no_other_note():
    memory = LongTermMemory(":memory:")
    for day in ("deploy", "review"):
        memory.remember(f"The {day} day is Monday.", source="chat", key=day)
    browser = lab.StoreBrowser(memory, ["default"])
    forget = browser.widget.children[-1].children[-1]
    assert forget.disabled
    browser.chosen.index = 1
    assert not forget.disabled
    forget.click()
    forget.click()
    assert forget.disabled and len(memory.memories()) == 1
