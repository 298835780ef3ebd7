"""`start`, `step` and `reset`, against recurrences written out by hand and against the interpreter."""

import copy
import math
import multiprocessing
import pickle
import random
import threading

import numpy as np
import pytest
from programs import inputs_for, module_of, on_bits, on_reals, with_ties

import nndsl
from nndsl.runtime import input_history, stepping, thread_pool

BACKENDS = ["auto", "interpreter", "numpy", "native"]
LEAKY = "input x\nneuron y = tanh(x + 0.5 delay(y, init=x))"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", [list, tuple, np.array, lambda row: np.array([row])])
def test_steps_follow_the_recurrence(backend, form, monkeypatch):
    monkeypatch.setattr(stepping, "STEPPER_TICKS", 7)
    run, rng = nndsl.parse(LEAKY).compile(backend).start(), random.Random(0)
    for _ in range(2):
        y = None
        for tick in range(300):
            x = rng.gauss(0, 1)
            y = math.tanh(x + 0.5 * (x if y is None else y))
            got = run.step(form([x]))
            assert (got.shape, run.tick) == (np.shape(form([x])), tick + 1)
            assert got.item() == pytest.approx(y, abs=1e-14)
        run.reset()


@pytest.mark.parametrize("seed", range(24))
def test_steps_give_what_the_interpreter_simulates(seed):
    source = [on_reals(seed, True, True), on_bits(seed, True), with_ties(random.Random(seed))][seed % 3]
    net = nndsl.parse(source)
    x = inputs_for(net, (20, 6), seed).astype(float).round(1)
    for at, node in enumerate(net.ir.input_nodes):
        x[..., at] = x[..., at].clip(*map(float, net.ir.types[node][:2]))
    expected = net.compile("interpreter").simulate(x, seed=3)
    runners = [net.compile("numpy"), net.compile("native")]
    # A module has no interpreter to decide the ties of the third kind of program.
    for runner in runners if seed % 3 == 2 else [*runners, module_of(net)]:
        one, many = runner.start(seed=3), runner.start(seed=3)
        np.testing.assert_allclose([one.step(row) for row in x[:, 0]], expected[:, 0], atol=1e-9)
        np.testing.assert_allclose([many.step(rows) for rows in x], expected, atol=1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_ties_fall_as_on_paper_while_the_callers_array_changes(backend):
    net = nndsl.parse("input x\nneuron v = delay(v - y) + x\nneuron y = step(v - 1)\noutput y")
    run, row, fired = net.compile(backend).start(), np.zeros(1), []
    for value in [0.1] * 30 + [0.05] * 20 + [0.300000000000001, 0.699999999999999] * 3:
        row[0] = value
        fired += [run.tick] if run.step(row) else []
    assert fired == [10, 20, 30, 50, 52, 54, 56]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_refused_step_changes_nothing(backend):
    run = nndsl.parse("input x\nneuron y = delay(y) + sqrt(x)").compile(backend).start()
    assert [run.step([4]).item() for _ in range(3)] == [2, 4, 6]
    for row, words in [
        ([-1], "`y` is undefined, at tick 3"),
        ([math.nan], "`x` cannot be nan, at tick 3"),
        (["a"], "at tick 3"),
        ([1, 2], "shape"),
        ([[1], [1]], "this run has 1 row, but this step has 2"),
    ]:
        with pytest.raises(nndsl.Error, match=words):
            run.step(row)
    assert (run.step([9]).item(), run.tick) == (9, 4)


@pytest.mark.parametrize("line, expected", [("delay(y) + x", [1, 3]), ("2x", [2, 4])])
def test_a_module_steps_and_resets(line, expected):
    run = module_of(f"neuron y = {line}").start()
    for _ in range(2):
        assert [run.step([x]).item() for x in (1, 2)] == expected
        with pytest.raises(ValueError, match="`x` is nan"):
            run.step([math.nan])
        assert run.tick == 2
        run.reset()


def test_runs_do_not_share_their_state():
    net = nndsl.parse("input x\nneuron y = delay(y) + x").compile("native")
    first, second = net.start(), net.start()
    assert [(first.step([1]).item(), second.step([10]).item()) for _ in range(3)] == [
        (1, 10),
        (2, 20),
        (3, 30),
    ]


def test_a_seed_repeats_after_reset_and_no_seed_does_not():
    net = nndsl.parse("input x\nneuron y = x + noise()")
    for seed in (5, None):
        run = net.start(seed)
        before = [run.step([0]).item() for _ in range(4)]
        run.reset()
        assert len(set(before)) == 4
        assert (before == [run.step([0]).item() for _ in range(4)]) == (seed == 5)


def test_a_long_run_with_no_jump_keeps_few_inputs(monkeypatch):
    monkeypatch.setattr(input_history, "BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(input_history.tempfile, "TemporaryFile", None)
    monkeypatch.setattr(stepping, "STEPPER_TICKS", 50)
    run = nndsl.parse("input x, z\nneuron y = delay(y) + x + square(z) - z * z").compile("native").start()
    assert [run.step([1, 0]).item() for _ in range(1000)] == list(range(1, 1001))
    # Floats overflow here, so the interpreter takes over from the last state that was kept.
    assert run.step([0.5, 1e200]).item() == 1000.5
    assert run.step([1, 0]).item() == 1001.5


def test_the_earliest_failure_is_raised_whatever_the_threads():
    def run(item):
        if item in (5, 6, 40):
            raise ValueError(item)

    for threads in (1, 2, 4):
        with pytest.raises(ValueError, match=r"^5$"):
            thread_pool.for_each(run, range(50), threads)


def _meet_in_two_threads():
    meeting = threading.Barrier(2, timeout=20)
    thread_pool.for_each(lambda _: meeting.wait(), range(2), 2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_threads_are_kept_and_are_renewed_after_a_fork():
    _meet_in_two_threads()
    count = threading.active_count()
    _meet_in_two_threads()
    assert threading.active_count() == count
    child = multiprocessing.get_context("fork").Process(target=_meet_in_two_threads)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("count", [1, 7, 8, 9, 64, 65, 128, 520, 1025])
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_packed_words_at_any_offset_and_into_out(count, backend, processor, monkeypatch):
    monkeypatch.setattr("nndsl.runtime.native.packed_words.CACHED_BYTES", 10_000)
    monkeypatch.setattr("nndsl.runtime.native.packed_words.THREAD_WORK", 30_000)
    net = nndsl.parse("input a, b, c: bit\nlayer y = [a ^ b ^ c, MAJORITY(a, b, c), ~a]").compile(
        backend, threads=2
    )
    memory = np.random.default_rng(count).integers(0, 2**64, 3 * count + 8, np.uint64)
    for offset in (0, 1, 5):
        a, b, c = words = memory[offset : offset + 3 * count].reshape(3, count)
        expected = [a ^ b ^ c, a & b | a & c | b & c, ~a]
        np.testing.assert_array_equal(net.forward_packed(words), expected)
        fenced = np.full(3 * count + 16, 7, np.uint64)
        out = fenced[8:-8].reshape(3, count)
        words.flags.writeable = False
        assert net.forward_packed(words, out=out) is out
        np.testing.assert_array_equal(out, expected)
        assert set(fenced[:8]) == set(fenced[-8:]) == {7}


def test_out_must_fit():
    net, words = nndsl.parse("input a: bit\nneuron y = ~a"), np.zeros((1, 8), np.uint64)
    for out in (np.zeros((1, 9), np.uint64), np.zeros((1, 8)), np.zeros((1, 16), np.uint64)[:, ::2], []):
        with pytest.raises(nndsl.Error, match="`out` must be"):
            net.forward_packed(words, out)
    with pytest.raises(nndsl.Error, match="overlaps"):
        net.forward_packed(words, words)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("branch", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("bytes_in_memory", [0, 1 << 24])
def test_a_copy_of_a_run_goes_its_own_way(backend, branch, bytes_in_memory, monkeypatch):
    """A third is not a short decimal, so each tie below is decided by replaying that run's own inputs."""
    monkeypatch.setattr(input_history, "BYTES_IN_MEMORY", bytes_in_memory)
    monkeypatch.setattr(stepping, "STEPPER_TICKS", 3)
    net = nndsl.parse("neuron total = delay(total) + x\nneuron y = total == 0\noutput y")
    run = net.compile(backend).start()
    assert not any(run.step([x]) for x in [1 / 3, *[0.1] * 9])
    other = branch(run)
    assert [run.step([x]).item() for x in (-1 / 3, -0.9)] == [0, 1]
    assert [other.step([x]).item() for x in (0.1, -1 / 3, -0.9, -0.1)] == [0, 0, 0, 1]
    assert (run.tick, other.tick, run.step([0]).item()) == (12, 14, 1)
    with pytest.raises(nndsl.Error, match="a run cannot be pickled"):
        pickle.dumps(run)
