import subprocess
import sys
from pathlib import Path

from tests.services import Reply, stand_in

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_loop.py"


def test_the_own_loop_example_calls_a_tool_and_resumes(tmp_path):
    def run(request):
        command = [sys.executable, str(EXAMPLE), "any-model", request]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    with stand_in() as service:
        service.script(Reply(calls=[("count_words", {"text": "a b c"})]), "Three.", "Still three.")
        assert run("How many words?") == "Three.\n" and run("Again?") == "Still three.\n"
    said = [message["content"] for message in service.requests[-1]["messages"]]
    assert said == ["How many words?", None, "3", "Three.", "Again?"]
    assert len(EXAMPLE.read_text().splitlines()) <= 60
