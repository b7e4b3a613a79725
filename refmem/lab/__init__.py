"""What the lessons import: widgets, pictures, scenarios and the exercise checker."""

from refmem.lab import plots, views
from refmem.lab.checker import check, hint, solution, yours_or_ours
from refmem.lab.inspector import Inspector
from refmem.lab.memories import Cards, StoreBrowser, ThreeDays, three_days
from refmem.lab.predictions import predict, reveal
from refmem.lab.scenario import busywork, exchange, load_scenario, small_talk, stored_result
from refmem.lab.searching import SearchLab, Tradeoff, heron
from refmem.lab.sessions import HandOff, ThreeLayers
from refmem.lab.survival import Survival
from refmem.lab.windows import NoiseLab, PolicyRace, TokenViewer

__all__ = [
    "Cards",
    "HandOff",
    "Inspector",
    "NoiseLab",
    "PolicyRace",
    "SearchLab",
    "StoreBrowser",
    "Survival",
    "ThreeDays",
    "ThreeLayers",
    "TokenViewer",
    "Tradeoff",
    "busywork",
    "check",
    "exchange",
    "heron",
    "hint",
    "load_scenario",
    "plots",
    "predict",
    "reveal",
    "small_talk",
    "solution",
    "stored_result",
    "three_days",
    "views",
    "yours_or_ours",
]
