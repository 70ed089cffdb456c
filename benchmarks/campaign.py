"""Strikes list runs with seeded faults, and holds the promises against each. Exits 1 if one fails.

A round counts only if its fault struck before the run had ended.
"""

import argparse
import os
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.campaign.faults import FAULTS
from support.campaign.round import play
from support.isolation import system_programs


def rounds_of(fault, options, programs):
    tally = Counter()
    while tally.total() - tally["too late"] < options.rounds:
        seed = options.seed + tally.total()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                tally[play(fault, seed, folder, programs)] += 1
            except AssertionError as error:
                tally["failed"] += 1
                print(error, file=sys.stderr, flush=True)
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--rounds", type=int, default=24, help="for each fault")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--jobs", type=int, default=os.cpu_count() + 1)
    chosen = parser.parse_args()
    print(f"Seed {chosen.seed}\n| Fault | Rounds | Failed | Needed a lock removed |")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(chosen.jobs) as pool:
        linked, total = system_programs(Path(scratch)), Counter()
        tallies = pool.map(lambda fault: rounds_of(fault, chosen, linked), chosen.faults)
        for name, it in zip(chosen.faults, tallies, strict=True):
            total += it
            print(
                f"| {name} | {chosen.rounds} | {it['failed']} | {it['named a lock']} |", flush=True
            )
    print(f"{chosen.rounds * len(chosen.faults)} faults, {total['failed']} failed")
    sys.exit(bool(total["failed"]))
