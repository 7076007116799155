"""Reference distributions against their geometry."""

import numpy as np
from pytest import approx
from scipy import stats

from losem_sem.inference.hypotheses import boundary_p


def test_boundary_p_values():
    assert boundary_p(2.7055, 1) == approx(0.05, abs=1e-5)
    # For a 2 × 2 matrix the cone is circular, and the χ² weights follow from its half-angle of 45 degrees.
    weights = np.array([np.sqrt(2), np.sqrt(2), 2 - np.sqrt(2)]) / 4
    assert boundary_p(5.0, 2) == approx(weights @ stats.chi2.sf(5.0, [1, 2, 3]), rel=0.02)
