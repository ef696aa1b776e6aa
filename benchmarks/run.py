#!/usr/bin/env python3
"""Times a suite on numfuse and on its peers, side by side.

Every engine runs in a process of its own, with empty caches. Peers get their own array types, made outside the timed
region. Every call allocates its result. A result that differs from the reference gets no time. Huge pages are switched
on for every engine: without them Numba, JAX and PyTorch lose 2 to 3 times on large results to page faults alone.
The exit status is 1 if numfuse fails a case, a worker dies or an engine is not installed.
"""

import argparse
import json
import os
import pkgutil
import sys
import tempfile
from contextlib import closing

import suites
from harness import report
from harness.cases import PROJECT
from harness.workers import Workers, cases_of

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__) if not module.name.startswith("_")]


def parsed(words):
    def names(text):
        return set(text.split(","))

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", nargs="?", default="arrays", choices=SUITES)
    parser.add_argument("--only", type=names, action="append", default=[], help="cases or groups; repeat it to narrow")
    parser.add_argument("--engines", type=names, help="those to time beside the reference")
    parser.add_argument("--rounds", type=int, default=1, help="take the best of so many medians")
    parser.add_argument("--memory", action="store_true", help="add the peak memory of one warm call")
    parser.add_argument("--stock", action="store_true", help="leave huge pages as they are")
    parser.add_argument("--json", help="a file for all the figures")
    options = parser.parse_args(words)
    options.cases = {
        index: case
        for index, case in enumerate(cases_of(options.suite))
        if all(wanted & {case.name.split()[0], *case.groups} for wanted in options.only)
    }
    if not options.cases:
        parser.error(f"no case of {options.suite} fits --only")
    return options


def main(words=None):
    options, rows = parsed(words), []
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # or NumPy would not get its best code
        os.environ.pop(name, None)
    if not options.stock:
        os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    cases = options.cases.values()
    engines = list(dict.fromkeys(engine for case in cases for engine in case.chosen(options.engines)))
    print(report.header(engines, any(case.method.restarts for case in cases), options.memory))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Workers(options.suite, folder, options.rounds, options.memory)) as workers,
    ):
        for index in options.cases:
            rows.append(workers.race(index, options.engines))
            print(report.line(rows[-1], engines), flush=True)
    print("", *report.summary(rows), sep="\n")
    if options.json:
        with open(options.json, "w") as file:
            json.dump(rows, file, indent=1)
    if failed := sum(PROJECT in row.errors for row in rows):
        sys.exit(f"{PROJECT} failed {failed} cases: the means above do not count")


if __name__ == "__main__":
    main()
