"""Plans that are kept on disk: they serve only what they were made for."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import numfuse as nf
from numfuse.backends import plan_cache, planning, runner
from numfuse.backends.cpu import store
from numfuse.dsl.config import current
from numfuse.kernels.ir.graph import INDEX, Graph, Input, Map, Result

pytestmark = pytest.mark.c_backend


def relax(x, steps=12, rate=0.25):
    for _ in range(steps):
        x = x - rate * (x - x.mean(axis=0))
    return x


def table(rows):
    return np.random.default_rng(rows).random((rows, 24))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Path(store.folder_for(str(tmp_path_factory.mktemp("plans"))))


@pytest.fixture
def planned(folder, monkeypatch):
    """The graphs that have been planned, and not loaded."""
    graphs, make_plan = [], planning.make_plan
    monkeypatch.setattr(planning, "make_plan", lambda graph, *rest: graphs.append(graph) or make_plan(graph, *rest))
    monkeypatch.setattr(plan_cache, "_planner", lambda: b"a planner")
    for path in folder.glob("*.plan"):
        path.unlink()
    with nf.config(cache_dir=folder.parent, strict=True):
        yield graphs


def afresh(function):
    runner._runners.clear()
    return nf.jit(function)


def test_another_process_plans_nothing(run_python, folder):
    script = """
        from numfuse.backends import plan_cache, planning
        plan_cache.IMPORTED_AT += 1
        plans, make_plan = [], planning.make_plan
        planning.make_plan = lambda *args: plans.append(args) or make_plan(*args)

        @nf.jit
        def relax(x):
            for _ in range(12):
                x = x - 0.25 * (x - x.mean(axis=0))
            return x

        print(*(relax(np.arange(rows * 24.0).reshape(rows, 24)).std().hex() for rows in (20, 21, 22, 23)), len(plans))
    """
    first, second = (run_python(script, NUMFUSE_CACHE_DIR=folder.parent).split() for _ in range(2))
    assert (first[:-1], first[-1], second[-1]) == (second[:-1], "3", "0")


def test_a_loaded_plan_keeps_its_assumptions(planned):
    lengths = (20, 21, 22, 30, 40, 3)
    made = [*map(afresh(relax), map(table, lengths))]
    assert len(planned) == 4
    loaded = afresh(relax)
    for rows, expected in zip(lengths, made, strict=True):
        assert_array_equal(loaded(table(rows)), expected)
    assert len(planned) == 4
    assert_allclose(loaded(table(70)), relax(table(70)))
    assert len(planned) == 5


def test_whatever_a_plan_depends_on_is_in_its_key(planned, monkeypatch):
    x = table(20)
    calls = [(relax, x), (relax, x.copy("F")), (lambda x: relax(x, rate=0.5), x)]
    for number, (function, argument) in enumerate(calls, 1):
        assert_allclose(afresh(function)(argument), function(argument))
        assert len(planned) == number
    with nf.config(reorder_matmul=False):
        afresh(relax)(x)
    target = plan_cache.host_target()
    monkeypatch.setattr(plan_cache, "host_target", lambda: target._replace(has_faster_blas=not target.has_faster_blas))
    afresh(relax)(x)
    monkeypatch.setattr(plan_cache, "_planner", lambda: b"the next version")
    afresh(relax)(x)
    afresh(relax)(x)
    assert len(planned) == len(calls) + 3


def test_the_planner_is_known_by_its_text_unless_that_changed_after_the_import(tmp_path, monkeypatch):
    monkeypatch.setattr(plan_cache, "_PACKAGE", str(tmp_path))
    planner = plan_cache._planner.__wrapped__
    assert planner() is None
    (source := tmp_path / "kernels" / "fuse" / "fusion.py").parent.mkdir(parents=True)
    found = set()
    for text in ("CHEAP = 7", "CHEAP = 8"):
        source.write_text(text)
        os.utime(source, (0, 0))
        monkeypatch.setattr(plan_cache, "IMPORTED_AT", source.stat().st_ctime - 1)
        assert planner() is None
        monkeypatch.setattr(plan_cache, "IMPORTED_AT", source.stat().st_ctime + 1)
        found.add(planner())
    assert len(found - {None}) == 2


def test_a_damaged_or_misplaced_plan_is_made_again(planned, folder):
    for rows in (20, 21):
        afresh(relax)(table(rows))
    one, other = folder.glob("*.plan")
    other.write_bytes(one.read_bytes())
    one.write_bytes(one.read_bytes()[:-9])
    for rows in (20, 21, 20, 21):
        assert_allclose(afresh(relax)(table(rows)), relax(table(rows)))
    assert len(planned) == 4


@pytest.mark.skipif(os.name == "nt", reason="needs Unix's permissions")
def test_no_plan_is_loaded_from_a_folder_that_others_can_write_to(planned, folder):
    afresh(relax)(table(20))
    folder.chmod(0o777)
    try:
        with pytest.warns(RuntimeWarning, match="other users can write"):
            afresh(relax)(table(20))
    finally:
        folder.chmod(0o700)
    assert len(planned) == 2


def test_a_plan_that_holds_addresses_is_not_kept(planned, folder):
    afresh(lambda x: np.fft.fft(relax(x)))(table(20))
    assert planned and not any(folder.glob("*.plan"))


def test_a_deep_graph_is_kept(planned):
    node = Input(0, INDEX, (), ())
    for _ in range(1201):
        node = Map("negative", INDEX, node)
    for _ in range(2):
        assert runner.new_runner(Graph(1, (Result(node, ()),)), current(), False)(np.int64(5))[0] == -5
    assert len(planned) == 1


def test_plans_alone_do_not_outgrow_the_cap(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SIZE_CAP", 1 << 20)
    for key in range(400):
        store.publish_plan(str(tmp_path), str(key), bytes(10_000))
    assert store.size(str(tmp_path)) < 1.25 * store.SIZE_CAP
    assert store.find_plan(str(tmp_path), "399") == bytes(10_000)
