"""`nf.compare`: whether a function gives NumPy's answer, and what compiling it gains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from math import sqrt
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...kernels.ir.graph import DType
from ..config import config
from ..python import Jit, jit
from ..python.sites import Site
from .cache import cache_info
from .explain import Explanation
from .sources import unbound
from .wording import amount

if TYPE_CHECKING:
    from .differences import Disagreement
    from .timing import Time

TIMING_SECONDS = 0.2  # for each side; a slower call is timed once
MOST_SHOWN = 5


class Comparison(NamedTuple):
    """What `nf.compare` found. A time is the best of several calls, and memory is a call's peak, results included."""

    differences: tuple[Disagreement, ...]  # in the results and the arguments, beyond rounding
    error: float  # the largest relative one
    is_repeatable: bool  # False if two runs through NumPy differ too
    numpy_seconds: float
    seconds: float
    compile_seconds: float  # what the first call took beyond `seconds`
    compiles: int  # runs of the compiler; 0 if the kernels were cached
    numpy_bytes: int
    bytes: int
    times: tuple[Time, ...]  # the parts of `seconds`, by kernel and by line, the longest first
    explanation: Explanation  # of such calls

    @property
    def verdict(self) -> str:
        return self.explanation.verdict

    @property
    def agrees(self) -> bool:
        return not self.differences

    @property
    def speedup(self) -> float:
        return self.numpy_seconds / self.seconds

    @property
    def bytes_saved(self) -> int:
        return self.numpy_bytes - self.bytes

    def __repr__(self) -> str:
        from .timing import table_of

        ratio = round(max(self.speedup, 1 / self.speedup), 1)
        pace = "as fast" if ratio == 1 else f"{ratio}× {'faster' if self.speedup > 1 else 'slower'}"
        saving = f"{amount(abs(self.bytes_saved), 'B')} {'saved' if self.bytes_saved >= 0 else 'more'}"
        return "\n".join([
            *self._agreement(),
            f"{'':8}{'NumPy':>9}{'numfuse':>10}",
            f"{'time':8}{amount(self.numpy_seconds, 's'):>9}{amount(self.seconds, 's'):>10}   {pace}",
            f"{'memory':8}{amount(self.numpy_bytes, 'B'):>9}{amount(self.bytes, 'B'):>10}   {saving}",
            f"{'compile':17}{amount(self.compile_seconds, 's'):>10}   {'once' if self.compiles else 'cached'}",
            "",
            self.verdict,
            *table_of(self.times, self.explanation),
        ])  # fmt: skip

    def _agreement(self) -> list[str]:
        if not self.is_repeatable:
            return ["Not checked: two runs through NumPy differ from each other."]
        if self.differences:
            return ["DIFFERS from NumPy:", *(f"  {difference}" for difference in self.differences[:MOST_SHOWN])]
        return [f"Agrees with NumPy to {self.error:.1e}." if self.error else "Agrees with NumPy exactly."]


class _Trial:
    """One function and its arguments. Each call that could tell gets copies of its own."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        from pickle import PicklingError

        from .snapshots import Snapshot

        self._function = function
        try:
            self._snapshot = Snapshot((args, kwargs))
        except (TypeError, PicklingError) as error:
            raise TypeError(f"nf.compare works on copies of the arguments, and cannot make them: {error}") from None

    def fresh(self, function: Callable[..., Any] | None = None) -> partial[Any]:
        args, kwargs = self._snapshot.copy()
        return partial(function or self._function, *args, **kwargs)

    def outcome(self) -> tuple[dict[str, Any], float]:
        """The parts of the result and of the arguments after a call, and the call's time."""
        call = self.fresh()
        start = perf_counter()
        result = call()
        seconds = perf_counter() - start
        return _parts(call.args, call.keywords, result), seconds

    def best_seconds(self, writes: bool) -> float:
        call, best, end = self.fresh(), np.inf, perf_counter() + TIMING_SECONDS
        while True:
            start = perf_counter()
            call()
            best = min(best, perf_counter() - start)
            if perf_counter() > end:
                return best
            call = self.fresh() if writes else call

    def profile(self, original: Site, seconds: float) -> tuple[tuple[Time, ...], Explanation]:
        """By a copy of the site, whose first call makes its tapes. The quickest of the other calls counts."""
        from .timing import Stopwatch, times_of

        stopwatch = Stopwatch(site := original._afresh())
        self.fresh(site)()
        best, end = stopwatch.measure(self.fresh(site)), perf_counter() + TIMING_SECONDS / 2
        while perf_counter() < end:
            best = min(best, stopwatch.measure(self.fresh(site)), key=Counter.total)
        explanation = Explanation(self._function, site, site._journal)
        return times_of(best, explanation, seconds), explanation

    def peak_bytes(self) -> int:
        import tracemalloc

        call, was_tracing = self.fresh(), tracemalloc.is_tracing()
        tracemalloc.start()
        try:
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            call()
            return tracemalloc.get_traced_memory()[1] - before
        finally:
            if not was_tracing:
                tracemalloc.stop()


def _parts(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any = None) -> dict[str, Any]:
    from .differences import parts_of

    return parts_of({"result": result, "args": args, "kwargs": kwargs})


def _tolerance(parts: Iterable[Any]) -> float:
    """Half the digits of the coarsest floating-point type in the call."""
    dtypes: list[DType] = [part.dtype for part in parts if isinstance(part, np.ndarray | np.generic)]
    return sqrt(max((np.finfo(dtype).eps for dtype in dtypes if dtype.kind in "fc"), default=np.finfo(float).eps))


def _with_all_arguments(function: Any, args: Any, kwargs: Any) -> tuple[Site, tuple[Any, ...], dict[str, Any]]:
    """What is bound to a function must be copied too, even if `nf.jit` was put on afterwards."""
    function, args, kwargs = unbound(function, args, kwargs)
    if isinstance(function, Jit) and unbound(function._original)[0] is not function._original:
        inner, args, kwargs = _with_all_arguments(function._original, args, kwargs)
        return jit(inner, **function._family.changes), args, kwargs
    return jit(function), args, kwargs


def compare(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Comparison:
    """Runs a function or a spec through NumPy and compiled, on copies of the arguments.

    It checks the results, and whatever was written to the arguments, and measures time and memory on both sides.
    It also says where the compiled call's time goes.
    """
    from .differences import differences

    compiled, args, kwargs = _with_all_arguments(function, args, kwargs)
    before = _parts(args, kwargs)
    # A transform has no plain function, so NumPy runs its graph.
    plain = compiled._afresh() if hasattr(compiled, "_transform") else compiled._original
    ours, theirs = _Trial(compiled, args, kwargs), _Trial(plain, args, kwargs)
    with config(backend="numpy"):  # for the jit functions and specs that it calls
        want, _ = theirs.outcome()
    compiles = cache_info().compiles
    got, first_seconds = ours.outcome()
    compiles = cache_info().compiles - compiles

    found, tolerance = list(differences(got, want)), _tolerance(want.values())
    faults = tuple(difference for difference in found if difference.error > tolerance)
    writes = any(not difference.place.startswith("result") for difference in differences(want, before))
    seconds, peak = ours.best_seconds(writes), ours.peak_bytes()
    with config(backend="numpy"):
        numpy_seconds, numpy_peak = theirs.best_seconds(writes), theirs.peak_bytes()
        is_repeatable = not faults or all(d.error <= tolerance for d in differences(theirs.outcome()[0], want))
    error = max((difference.error for difference in found), default=0.0)
    compiling = max(first_seconds - seconds, 0)
    figures = numpy_seconds, seconds, compiling, compiles, numpy_peak, peak
    return Comparison(faults, error, is_repeatable, *figures, *ours.profile(compiled, seconds))
