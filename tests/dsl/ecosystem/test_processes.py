"""Specs and jit functions in other processes."""

CLUSTER = """
    import dask.array as da
    from distributed import Client, LocalCluster

    @nf.jit
    def summary(x):
        y = np.sqrt(x * x + 1) - x
        return y.sum(), y.max(axis=0), y.std()

    def state():
        import os, numfuse
        return numfuse.cache_info().compiles + numfuse.cache_info().disk_hits, os.getpid()

    LIMIT, ROWS, BLOCKS = 400e6, 2_000, 128
    block = np.arange(ROWS * 500).reshape(ROWS, 500) % 1009 / 1009
    options = dict(host="127.0.0.1", dashboard_address=None, scheduler_kwargs={"dashboard": False})
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=LIMIT, **options) as cluster:
        with Client(cluster) as client:
            x = da.arange(BLOCKS * block.size, chunks=block.size).reshape(-1, 500) % block.size % 1009 / 1009
            assert x.nbytes > 2 * LIMIT
            before = client.run(state)
            total, top, spread = da.compute(*summary(x))
            after = client.run(state)
    y = np.sqrt(block * block + 1) - block
    np.testing.assert_allclose([total, spread], [y.sum() * BLOCKS, y.std()], rtol=1e-12)
    np.testing.assert_array_equal(top, y.max(axis=0))
    assert before.keys() == after.keys() and len(after) == 2
    for worker, (loaded, process) in after.items():
        assert before[worker] == (0, process) and loaded > 0  # it began cold, ran kernels, and was never restarted
    assert nf.cache_info().compiles == 0
"""

POOLS = """
    import multiprocessing, joblib
    from shapes import area, spec

    inputs = [np.arange(5.0), np.arange(7.0)]
    for function in (area, spec):
        function(inputs[0])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = pool.map(area, inputs) + pool.map(spec, inputs)
    scale = 3
    unnamed = nf.jit(lambda r: scale * r * r)
    results += joblib.Parallel(2)(joblib.delayed(f)(x) for f in (area, spec, unnamed) for x in inputs)
    for result, x in zip(results, inputs * 5, strict=True):
        np.testing.assert_array_equal(result, 3 * x * x)
"""

SHAPES = """
import numfuse as nf

@nf.jit
def area(r):
    return 3 * r * r

r = nf.arg("r")
spec = nf.elementwise(3 * r * r)
"""


def test_a_cold_cluster_takes_more_data_than_its_memory(run_python, tmp_path):
    run_python(CLUSTER, NUMFUSE_CACHE_DIR=tmp_path / "cache", DASK_TEMPORARY_DIRECTORY=tmp_path)


def test_multiprocessing_and_joblib(run_python, tmp_path):
    (tmp_path / "shapes.py").write_text(SHAPES)
    run_python(POOLS)
