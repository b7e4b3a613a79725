"""Killing a writer at a random moment."""

import subprocess
import sys
import time


def acknowledged_before_kill(program, random, *arguments):
    """Run a program that prints a line after each write, kill it, and return those lines."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        assert first, "the writer did not start"
        time.sleep(random.uniform(0, 0.05))
        process.kill()
        return (first + process.stdout.read()).split("\n")[:-1]
