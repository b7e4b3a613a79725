"""The samples of code in the README and the manual. A page's samples run as one program."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest

import refmem
from refmem.lab.scenario import DATA

ROOT = Path(__file__).parents[1]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    list(filter(samples, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])),
    ids=lambda p: p.name,
)
def test_the_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "sample-transcript.jsonl", "session.jsonl")
    with zipfile.ZipFile("export.zip", "w") as export:
        export.writestr("conversations.json", '[{"role": "user", "content": "Hello."}]')
    exec("\n".join(samples(page)), {"refmem": refmem})


def test_every_public_name_is_in_the_manual():
    manual = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in refmem.__all__ if not re.search(rf"`{name}\b", manual)] == []
