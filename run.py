"""From a fresh clone to a running course, with only Python and pip.

    python run.py lab     open lesson 00 in JupyterLab
    python run.py test    run every test and every notebook

Each installs what it needs into .venv beside this file. Further arguments are passed on.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def install(extra: str) -> None:
    """Install the project with one extra, unless this pyproject.toml is already installed."""
    stamp = VENV / f"installed-{extra}"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. The first time takes a minute or two.", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-e", f".[{extra}]"], cwd=ROOT):
        sys.exit(
            "pip could not install refmem. Check the network and the disk, and run this again."
        )
    stamp.write_text(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("refmem needs Python 3.11 or later.")
    if sys.argv[1:2] not in (["lab"], ["test"]):
        sys.exit(__doc__)
    task, rest = sys.argv[1], sys.argv[2:]
    install(task)
    if task == "lab":
        command = [PYTHON, "-m", "refmem", "lab", *rest]
        if os.name == "posix":
            os.execv(PYTHON, command)
        return subprocess.call(command)
    failed = subprocess.call([PYTHON, "-m", "refmem", "setup"], cwd=ROOT)
    return failed or subprocess.call([PYTHON, "-m", "pytest", *rest], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
