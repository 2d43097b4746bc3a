"""Time the sweep's cases, and print a table for each group."""

import argparse
import re
from importlib import import_module

from benchmarks import level_the_field

GROUPS = ("svm", "learners", "functions", "commands")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="some groups")
    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    arguments = parser.parse_args()
    level_the_field()
    from benchmarks.sweep.cases import tabulate

    for group in arguments.only:
        cases = import_module(f"benchmarks.sweep.{group}").CASES
        chosen = [case for case in cases if re.search(arguments.match, case.name)]
        tabulate(group, chosen, peers=not arguments.alone)


main()
