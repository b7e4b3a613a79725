"""The `refmem` command."""

import argparse
import importlib.util
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from refmem import __version__, course, defaults
from refmem.errors import RefmemError


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments, for_jupyter = parser.parse_known_args(argv)
    if for_jupyter and arguments.run is not _lab:
        parser.error(f"unrecognized arguments: {' '.join(for_jupyter)}")
    arguments.for_jupyter = for_jupyter
    try:
        return arguments.run(arguments)
    except RefmemError as error:
        print(f"refmem: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nrefmem: interrupted. It is safe to run the command again.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="refmem", description="A course on agent memory.")
    parser.add_argument("--version", action="version", version=f"refmem {__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")

    lab = commands.add_parser(
        "lab",
        help="open your working copy of the course in JupyterLab",
        epilog="Any other option, such as --no-browser or --port=8890, goes to JupyterLab.",
        allow_abbrev=False,
    )
    lab.add_argument("--dir", default="~/refmem-course", help="your copy (default: %(default)s)")
    lab.add_argument("--reset", metavar="NN", help="start lesson NN afresh, keeping a backup")
    lab.add_argument("--copy-only", action="store_true", help="make the copy and stop")
    lab.set_defaults(run=_lab)

    setup = commands.add_parser("setup", help="download, convert and check the models")
    setup.add_argument("--model", choices=["360m", "135m"], help="the chat model (default: 360m)")
    setup.set_defaults(run=_setup)
    return parser


def _setup(arguments: argparse.Namespace) -> int:
    from refmem.models.cache import cache_folder
    from refmem.models.encoders import EMBEDDER, RERANKER, ensure_encoder
    from refmem.models.local import ensure_model
    from refmem.models.vocabulary import ensure_vocabulary

    ensure_vocabulary(repair=True)
    for encoder in (EMBEDDER, RERANKER):
        ensure_encoder(encoder, repair=True)
    name = getattr(arguments, "model", None) or defaults.model_name()
    if ":" not in name:  # A hosted model needs no download.
        ensure_model(name, repair=True)
    print(f"The models are ready, and work offline. To remove them, delete {cache_folder()}")
    return 0


def _lab(arguments: argparse.Namespace) -> int:
    folder = Path(arguments.dir).expanduser().absolute()
    if arguments.reset:
        backup = course.reset_lesson(folder, arguments.reset)
        print(f"Lesson {arguments.reset} is as new.", f"Your work is in {backup}" if backup else "")
        return 0
    course.copy_course(folder)
    print(f"Your copy of the course is in {folder}", flush=True)
    if arguments.copy_only:
        return 0
    if not all(map(importlib.util.find_spec, ["jupyterlab", "ipywidgets", "matplotlib"])):
        raise RefmemError('The lab is not installed. In the repository, run: pip install ".[lab]"')
    _setup(arguments)
    first = f"--LabApp.default_url=/lab/tree/{course.lessons()[0].name}"
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}", first]
    command += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=" + _NEVER_CHECK]
    command += ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    sys.stdout.flush()
    if os.name == "posix":  # Become JupyterLab, so that Ctrl-C and signals reach it.
        os.execv(sys.executable, command + arguments.for_jupyter)
    return subprocess.call(command + arguments.for_jupyter)


_NEVER_CHECK = "jupyterlab.NeverCheckForUpdate"
