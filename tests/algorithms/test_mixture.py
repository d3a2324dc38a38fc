import numpy as np
import pytest
from numpy.testing import assert_allclose

from softmeans_algorithms.core.monitor import Monitor
from softmeans_algorithms.core.options import FitOptions
from softmeans_algorithms.core.points import Points
from softmeans_algorithms.fcm.mixture import Mixture, assign, fit
from tests.reference import mixture as reference


def begun(blanks, shared=False):
    rng, labels = np.random.default_rng(0), np.arange(120) % 3
    rows = rng.normal(size=(120, 4)) @ rng.normal(size=(4, 4)) + 2 * rng.normal(size=(3, 4))[labels]
    start = Mixture.of_groups(rows, labels, None, 0.1 * np.eye(4), shared=shared)
    rows[:, 1:][rng.random((120, 3)) < blanks] = np.nan
    return rows, start


@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize("fuzzifier", [1.5, 2, 3])
def test_a_step_and_the_memberships_are_the_references(blanks, fuzzifier):
    rows, start = begun(blanks)
    options = FitOptions(3, fuzzifier, max_iterations=1)
    found = start.converged(rows, options, Monitor(), "iterating")[0].gaussians
    expected = reference.step(rows, *start.gaussians[:3], start.ridge, start.prior, fuzzifier)
    for ours, theirs in zip(found[:3], expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-9)
    memberships = assign(Points.from_rows(rows), found, fuzzifier, Monitor())[0].memberships
    assert_allclose(memberships, reference.memberships(rows, *found[:3], fuzzifier), atol=1e-9)


@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize("shared", [True, False])
def test_a_fit_converges_and_no_plain_step_raises_its_objective(blanks, shared):
    rows, start = begun(blanks, shared)
    assert fit(Points.from_rows(rows), start, FitOptions(3), Monitor())[0].converged
    objectives = []
    for _ in range(15):
        start, run = start.converged(rows, FitOptions(3, max_iterations=1), Monitor(), "iterating")
        objectives.append(run.trace[0]["objective"])
    assert (np.diff(objectives) < 1e-9).all()
    assert objectives[-1] < objectives[0]
