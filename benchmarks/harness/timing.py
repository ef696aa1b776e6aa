"""Times one engine on one case, in the present process."""

import copy
import statistics
import time
import tracemalloc

import numpy as np

from .cases import Resident
from .results import leaves

BATCH_SECONDS = 2e-3  # quicker calls are timed in batches


class Trial:
    """A case as one engine runs it."""

    def __init__(self, case, engine):
        self.case, self.method = case, case.method
        self.call, self.arguments = engine(case.program, case.make(np.random.default_rng(0)))
        self.is_resident = isinstance(self.arguments, Resident)

    def _arguments(self, seed=0):
        if self.method.inputs == "new":
            return self.case.make(np.random.default_rng(seed))
        return self.arguments if self.method.inputs == "same" or self.is_resident else copy.deepcopy(self.arguments)

    def _timed(self, repeats=1):
        call, arguments = self.call, self._arguments()
        start = time.perf_counter()
        for _ in range(repeats):
            call(*arguments)
        return (time.perf_counter() - start) / repeats

    def checked(self, seed):
        """The time of one call, its results, and what it left in arguments that it may write to."""
        arguments = self._arguments(seed)
        time.sleep(self.method.pause)
        start = time.perf_counter()
        result = self.call(*arguments)
        seconds = time.perf_counter() - start
        return seconds, leaves(result), leaves(arguments) if self.method.writes and not self.is_resident else None

    def median(self):
        repeats = max(1, int(BATCH_SECONDS / min(self._timed(), self._timed()))) if self.method.inputs == "same" else 1
        samples, end = [], time.perf_counter() + self.method.seconds
        while time.perf_counter() < end or (len(samples) < 5 and sum(samples) < 0.5):
            samples.append(self._timed(repeats))
        return statistics.median(samples)

    def peak_bytes(self):
        """The most that one call holds at once, with its result. tracemalloc sees NumPy's and numfuse's memory."""
        arguments = self._arguments()
        tracemalloc.start()
        try:
            self.call(*arguments)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
