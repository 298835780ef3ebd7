"""Networks on a real cluster of processes."""

import numpy as np
import pytest

import nndsl

distributed = pytest.importorskip("dask.distributed")
da, dd, pd = map(pytest.importorskip, ("dask.array", "dask.dataframe", "pandas"))

RANDOM = "input a, b\nneuron coin = stochastic(a - b)\nneuron y = a + noise()"
X = np.random.default_rng(0).normal(size=(500, 2))
FRAME = pd.DataFrame({"b": X[:, 1], "a": X[:, 0]}, index=np.arange(500) + 1000)


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with distributed.Client(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ):
        yield


def test_seeded_rows_do_not_depend_on_the_split():
    net = nndsl.parse(RANDOM)
    expected = net.compile("interpreter").forward(X, seed=3)
    fast = net.compile("native", threads=1)
    for each, chunks in ((net, ((1, 0, 499), 2)), (fast, (77, 1))):
        out = each.forward(da.from_array(X, chunks), seed=3)
        assert out.shape == (500, 2)
        np.testing.assert_allclose(out.compute(), expected, atol=1e-12)
    np.testing.assert_allclose(out[450:].compute(), expected[450:], atol=1e-12)
    out = fast.forward(dd.from_pandas(FRAME, 5), seed=3)
    pd.testing.assert_frame_equal(out.compute(), pd.DataFrame(expected, FRAME.index, ["coin", "y"]))
    # Dask moves a choice of partitions ahead of the steps before it.
    np.testing.assert_allclose(out["y"].partitions[-1].compute(), expected[400:, 1], atol=1e-12)


def test_filtered_rows():
    net, rows, frame = nndsl.parse(RANDOM), da.from_array(X, (90, 2)), dd.from_pandas(FRAME, 3)
    expected = net.forward(X[X[:, 0] > 0], seed=1)
    for kept in (rows[rows[:, 0] > 0], frame[frame.a > 0]):
        np.testing.assert_allclose(net.forward(kept, seed=1).compute(), expected, atol=1e-12)


def test_map_blocks_and_map_partitions_by_hand():
    fast, expected = nndsl.parse("neuron y = 2a - b").compile("native"), X @ [[2], [-1]]
    blocks = da.from_array(X, (100, 2)).map_blocks(fast.forward, chunks=(100, 1), dtype=float)
    np.testing.assert_allclose(blocks.compute(), expected)
    np.testing.assert_allclose(dd.from_pandas(FRAME, 3).map_partitions(fast.forward).compute(), expected)


def test_an_error_names_its_row_in_the_whole():
    net, bad = nndsl.parse("neuron y = a + b"), FRAME.copy()
    bad.loc[1400, "b"] = np.inf
    with pytest.raises(nndsl.Error, match="`b` cannot be inf, at row 400"):
        net.forward(da.from_array(bad[["a", "b"]].to_numpy(), (90, 2))).compute()
    with pytest.raises(nndsl.Error, match="`b` cannot be inf, at index 1400"):
        net.forward(dd.from_pandas(bad, 4)).compute()
