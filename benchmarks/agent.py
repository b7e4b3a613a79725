"""Does a turn cost more late in a session than early? python -m benchmarks.agent"""

import tempfile
from functools import partial
from statistics import mean, median

import refmem
from benchmarks.common import milliseconds
from refmem.lab.scenario import busywork


def turn(agent: refmem.Agent, message: refmem.Message) -> None:
    agent.observe(message)
    agent.context_for()


def costs(memory: bool) -> tuple[float, float]:
    """The mean over 100 turns round turn 200, and round turn 2,000, compactions included."""
    with tempfile.TemporaryDirectory() as folder, refmem.Agent(folder, memory=memory) as agent:
        agent.observe({"role": "user", "content": "Never touch production.", "pinned": True})
        turns = [message for number in range(103) for message in busywork(number)]
        times = [milliseconds(partial(turn, agent, message)) for message in turns]
    return mean(times[150:250]), mean(times[1950:2050])


if __name__ == "__main__":
    for memory in (False, True):
        early, late = map(median, zip(*(costs(memory) for _ in range(3)), strict=True))
        print(f"memory={memory}: turn 200 takes {early:.2f} ms, turn 2,000 {late / early:.2f}x")
