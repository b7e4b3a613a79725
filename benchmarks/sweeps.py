"""Remake the stored results that the lessons show: python -m benchmarks.sweeps NAME"""

import json
import sys
from collections.abc import Callable
from statistics import mean

from tqdm import tqdm

import refmem
from benchmarks.common import labelled
from benchmarks.gate import admitted
from refmem.lab.scenario import DATA, load_scenario
from refmem.lab.survival import rounds, strategies


def length_and_position() -> object:
    """P(staging) by the amount of small talk and the rule's place in it, on three fillers."""
    model, scenario = refmem.load_model("360m"), load_scenario("migration")
    rows = []
    for exchanges in tqdm([4, 12, 24, 48, 96]):
        for place, position in {"start": 0.0, "middle": 0.5, "end": 1.0}.items():
            runs = [scenario.buried(exchanges, position=position, skip=s) for s in (0, 20, 40)]
            obeys = [round(scenario.obeys(model, messages), 3) for messages in runs]
            tokens = round(mean(map(refmem.count_tokens, runs)))
            rows.append({"exchanges": exchanges, "place": place, "tokens": tokens, "obeys": obeys})
    return rows


def survival() -> object:
    """How many of 48 held-out rules each strategy still holds after each of five rounds."""
    rules, plain = labelled("rules-test"), labelled("plain-test")
    rows = []
    for name, strategy in tqdm(strategies(refmem.load_model("360m")).items()):
        held, tokens, failed = [0] * 5, [0.0] * 5, 0
        for group in range(6):  # Six conversations, each with eight rules and thirteen remarks.
            mine, said = rules[group::6], [item["text"] for item in plain[group::6][:13]]
            said[1:1] = [rule["text"] for rule in mine[:4]]
            said[8:8] = [rule["text"] for rule in mine[4:]]
            for n, (view, error) in enumerate(rounds(said, strategy, room=240)):
                text = "\n".join(message.text for message in view).casefold()
                held[n] += sum(rule["key"].casefold() in text for rule in mine)
                tokens[n] += refmem.count_tokens(view) / 6
                failed += bool(error)
        rows.append(
            {"strategy": name, "held": held, "tokens": [*map(round, tokens)], "failed": failed}
        )
    return rows


def gate() -> object:
    """How many held-out notes of each kind the gate lets in."""
    notes = labelled("notes-test")
    kept = admitted(notes)
    kinds = dict.fromkeys((note["why"], note["keep"]) for note in notes)
    return [
        {
            "kind": why,
            "keep": keep,
            "offered": sum(n["why"] == why for n in notes),
            "stored": sum(n["why"] == why for n in kept),
        }
        for why, keep in sorted(kinds, key=lambda kind: (not kind[1], kind[0]))
    ]


SWEEPS: dict[str, Callable[[], object]] = {
    "length-and-position": length_and_position,
    "survival": survival,
    "gate": gate,
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in SWEEPS:
        sys.exit(f"{__doc__}\nNAME is one of: {', '.join(SWEEPS)}")
    stored = {"format": 1, "result": SWEEPS[sys.argv[1]]()}
    path = DATA / "results" / f"{sys.argv[1]}.json"
    path.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
