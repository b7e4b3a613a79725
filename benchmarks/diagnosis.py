"""Does diagnosis name the fault that was switched on? python -m benchmarks.diagnosis [dev]

Seeds below 100 were used in development. A run is right only if its fault is the sole finding.
"""

import sys
from collections import Counter

from refmem import diagnose
from refmem.lab.clinic import FAULTS, HEALTHY, patient


def named(fault: str, seed: int) -> str:
    return " and ".join(finding.fault for finding in diagnose(patient(fault, seed))) or HEALTHY


if __name__ == "__main__":
    seeds = range(8) if sys.argv[1:] == ["dev"] else range(1000, 1020)
    for fault in FAULTS:
        print(f"{fault}: {dict(Counter(named(fault, seed) for seed in seeds))}", flush=True)
