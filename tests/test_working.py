import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from refmem import RefmemError, Session
from tests.chats import call, result, user
from tests.crashes import acknowledged_before_kill

WRITER = """
import itertools, sys, refmem
agent = refmem.Agent(sys.argv[1], budget=200, memory=False, encoding=len)
for n in itertools.count():
    name = f"{sys.argv[2]}-{n}"
    agent.observe({"role": "user", "content": f"Said {name}.", "id": name, "bulk": "x" * 9000})
    agent.session.write_note(sys.argv[2], str(n))
    print(name, flush=True)
"""


def test_every_acknowledged_write_survives_fifty_kills(tmp_path):
    seeded, acknowledged = random.Random(0), []
    for run in range(50):
        acknowledged += (names := acknowledged_before_kill(WRITER, seeded, tmp_path, run))
        with Session(next(tmp_path.glob("sessions/*/"))) as session:
            assert set(acknowledged) <= {message["id"] for message in session.log}
            assert int(session.notes[str(run)]) >= len(names) - 1
            assert session.view[-1] == session.log[-1]


def test_a_half_written_record_is_set_aside(tmp_path):
    with Session(folder := tmp_path / "s") as session:
        session.append(user("Whole \ud83d\u2028."))
    with (folder / "log.jsonl").open("ab") as log:
        log.write(b'{"message": {"ro')
    with Session(folder) as session:
        session.append(user("Next."))
    with Session(folder) as session:
        assert [message.text for message in session.log] == ["Whole \ud83d\u2028.", "Next."]
    assert next(folder.glob("set-aside-*")).read_bytes() == b'{"message": {"ro'


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [(b'"format": 1', b'"format": 2', "Upgrade"), (b'{"message', b"?", "Line 2 .* is damaged")],
)
def test_a_newer_or_damaged_log_is_refused_and_untouched(tmp_path, old, new, complaint):
    with Session(folder := tmp_path / "s") as session:
        session.append(user("Hello."))
    (log := folder / "log.jsonl").write_bytes(changed := log.read_bytes().replace(old, new))
    for _ in range(2):
        with pytest.raises(RefmemError, match=complaint):
            Session(folder)
    assert log.read_bytes() == changed


@pytest.mark.skipif(os.name == "nt", reason="a file size limit stands in for the full disk")
def test_a_full_disk_loses_nothing_and_leaves_no_fragment(tmp_path):
    program = f"""if True:
        import resource, refmem
        session = refmem.Session({str(tmp_path / "s")!r})
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        try: session.write_note("big", "x" * 900)
        except refmem.RefmemError as error: print(error)
        session.write_note("small", "fits")"""
    assert "disk is full" in subprocess.check_output([sys.executable, "-c", program], text=True)
    with Session(tmp_path / "s") as session:
        assert session.notes == {"small": "fits"}


def test_a_payload_is_a_reference_until_it_is_fetched_page_by_page(tmp_path):
    payload = "".join(map(str, range(300)))
    with Session(tmp_path / "s", payload_limit=400) as session:
        session.append(call("a"))
        session.append(result("a", payload))
        assert "fetch(turn=2)" in session.view[1].text and len(session.view[1].text) < 200
        pages = [session.fetch(2, start).split("\n[More")[0] for start in (0, 300, 600)]
        assert "".join(pages) == payload and session.fetch(2).endswith("start=300]")
        with pytest.raises(RefmemError, match="no turn 3"):
            session.fetch(3)


def test_ending_a_session_deletes_only_its_own_files(tmp_path):
    with Session(folder := tmp_path / "s") as session:
        session.write_note("key", "text")
        (folder / "mine.txt").write_text("mine")
        session.end()
    assert [path.name for path in folder.iterdir()] == ["mine.txt"]
    with pytest.raises(RefmemError, match="closed"):
        session.write_note("key", "text")


def test_a_session_of_format_1_opens_whole(tmp_path):
    shutil.copytree(Path(__file__).with_name("fixtures") / "session-1", tmp_path / "s")
    with Session(tmp_path / "s") as session:
        assert len(session.log) == 22 and session.notes == {"branch": "add-email"}
        assert [message.pinned for message in session.log[:2]] == [True, False]
        assert session.view[1]["stands_for"] == list(range(2, 21))
