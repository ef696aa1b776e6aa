"""Races a case's engines in turn. Each has a process of its own, so that its threads and imports slow no other."""

import importlib
import multiprocessing
import os
import tempfile
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import NamedTuple

from .cases import PROJECT
from .results import agree
from .timing import Trial


class Figures(NamedTuple):
    seconds: float
    first_call: float
    peak_bytes: int | None = None
    from_disk: float | None = None  # the first call of a new process, which finds its kernels compiled


class Row(NamedTuple):
    name: str
    groups: tuple[str, ...]
    figures: dict[str, Figures]
    errors: dict[str, str]


def cases_of(suite):
    return importlib.import_module(f"suites.{suite}").CASES


def outcomes_of(trial):
    has_two = trial.method.writes or trial.method.inputs == "new"
    return [trial.checked(seed) for seed in range(2 if has_two else 1)]


def is_right(outcomes, expected, method, engine):
    pairs = [pair for got, want in zip(outcomes, expected, strict=True) for pair in zip(got[1:], want[1:], strict=True)]
    return all(a is None or b is None or agree(a, b, method.tolerances, engine == PROJECT) for a, b in pairs)


def _measure(suite, index, engine, rounds, with_memory):
    warnings.simplefilter("ignore")
    case = cases_of(suite)[index]
    trial = Trial(case, case.engines[engine])
    outcomes = outcomes_of(trial)
    seconds = outcomes[1][0] if case.method.inputs == "new" else min(trial.median() for _ in range(rounds))
    is_traced = with_memory and engine in (PROJECT, "numpy")
    return Figures(seconds, outcomes[0][0], trial.peak_bytes() if is_traced else None), outcomes


def _start(cache):
    os.environ.update(NUMFUSE_CACHE_DIR=f"{cache}/numfuse", TORCHINDUCTOR_CACHE_DIR=f"{cache}/torch")


class Workers:
    """Their caches start empty, and lie in `folder`."""

    def __init__(self, suite, folder, rounds=1, with_memory=False):
        self.suite, self.folder, self.settings = suite, folder, (rounds, with_memory)
        self.pools = {}

    def _pool(self, cache):
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (cache,))

    def _measured(self, index, engine, restarts):
        job = _measure, self.suite, index, engine, *self.settings
        if not restarts:
            if engine not in self.pools:
                self.pools[engine] = self._pool(self.folder)
            return self.pools[engine].submit(*job).result()
        cache = tempfile.mkdtemp(dir=self.folder)
        with self._pool(cache) as pool:
            figures, outcomes = pool.submit(*job).result()
        with self._pool(cache) as pool:
            return figures._replace(from_disk=pool.submit(*job).result()[0].first_call), outcomes

    def race(self, index, engines):
        case = cases_of(self.suite)[index]
        row, method = Row(case.name, case.groups, {}, {}), case.method
        expected = case.judge and outcomes_of(Trial(case, case.judge))
        for place, engine in enumerate(case.chosen(engines)):
            try:
                figures, outcomes = self._measured(index, engine, method.restarts and engine == PROJECT)
            except Exception as error:  # an engine that cannot run a program gets no time for it
                if not place or isinstance(error, ModuleNotFoundError | BrokenExecutor):
                    raise
                row.errors[engine] = f"{type(error).__name__}: {error}"[:160]
                continue
            expected = expected or outcomes
            is_checked = engine == PROJECT or (place and method.checks_peers)
            if is_checked and not is_right(outcomes, expected, method, engine):
                row.errors[engine] = "wrong result"
            else:
                row.figures[engine] = figures
        return row

    def close(self):
        for pool in self.pools.values():
            pool.shutdown()
