"""Training filters, whose weights every position shares."""

import numpy as np
import pytest
from corpus import CORPUS, needs_corpus
from example_files import EXAMPLES

import nndsl


def test_a_filter_is_found_though_each_pixel_has_units_of_its_own():
    random, wanted = np.random.default_rng(0), np.array([[1, -2], [0.5, 3]])
    x = random.normal(size=(100, 4, 4)) * random.uniform(1, 50, (4, 4)) + random.uniform(0, 100, (4, 4))
    x[:, 0, 0] = 0
    patches = np.lib.stride_tricks.sliding_window_view(x, (2, 2), (1, 2))
    y = (patches * wanted).sum(axis=(3, 4)) + 7
    net = nndsl.parse("input x[4, 4]\nparam k[2, 2] = ?\nparam b = ?\nlayer y = conv(x, k) + b")
    found = net.train(x.reshape(100, 16), y.reshape(100, 9)).params
    np.testing.assert_allclose([*found["k"].ravel(), found["b"]], [*wanted.ravel(), 7], atol=0.02)


def test_a_filters_first_weights_keep_its_outputs_near_1():
    x = np.random.default_rng(0).normal(size=(50, 2, 5, 5)) * 100
    x[:, :, 0], x[:, :, -1] = 0, 1e-3
    text = "input x[2, 5, 5]\nparam K[40, 2, 3, 3] = ?\nneuron y = sum(tanh(conv(x, K, pad=1)))"
    first = nndsl.parse(text).train(x.reshape(50, -1), np.zeros(50), epochs=1, rate=1e-12).params["K"]
    assert first.std() * x.std() * 18**0.5 == pytest.approx(1, abs=0.2)


@needs_corpus
def test_the_example_reads_digits_by_other_writers():
    tables = CORPUS / "tables"
    net = nndsl.load(EXAMPLES / "training" / "conv_digits.nn")
    history = net.train(tables / "optdigits_train.csv", test=tables / "optdigits_test.csv").history
    assert history.test_scores[0].accuracy >= 0.975
