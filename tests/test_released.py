"""A program or a lesson that was written for a release still finds every call that it makes."""

import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest

import refmem.lab

RELEASED = Path(__file__).with_name("fixtures") / "released-calls.txt"
CALLS = RELEASED.read_text("utf-8").splitlines()[1:]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.partition("(")[0])
def test_a_released_call_still_takes_its_arguments(call):
    name, bracket, arguments = call.rstrip(")").partition("(")
    target = resolve_name(name)
    if bracket:
        signature, given = inspect.signature(target), arguments.replace(",", " ").split()
        by_place = [each.rstrip("=") for each in given[: (given + ["*"]).index("*")]]
        assert list(signature.parameters)[: len(by_place)] == by_place
        assert {each.rstrip("=") for each in given} - {"*"} <= set(signature.parameters)
        required = [each for each in given if each[-1] not in "=*"]
        signature.bind(**dict.fromkeys(required))  # No new argument is required.


def test_every_public_name_is_on_the_list():
    listed = {call.partition("(")[0] for call in CALLS} | {"refmem.lab.plots", "refmem.lab.views"}
    for module in (refmem, refmem.lab):
        assert {f"{module.__name__}.{name}" for name in module.__all__} <= listed
