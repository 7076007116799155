"""The adapter against semopy's own matrices, derivatives and objective."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import semopy
from helpers import ACE, REFERENCE, pick, twins
from pytest import approx
from scipy.optimize import minimize

import losem_sem as ls
from losem_sem.engine.implied import Implied
from losem_sem.engine.program import Function
from losem_sem.engine.semopy_model import GroupModel
from losem_sem.specification.semopy_text import semopy_text

CHAIN = "\n".join(f"y{i} ~ " + " + ".join(f"y{j}" for j in range(1, i)) for i in range(2, 9))
MODELS = {
    "ace": ACE,
    "correlated_factors": ls.model("correlated_factors", "x", "y", "z"),
    "common_pathway": ls.model("common_pathway", "x", "y", "z"),
    "simplex": ls.model("simplex", "w", "x", "y", "z"),
    "sex_limitation": ls.model("sex_limitation", "x", "y", "z"),
    "feedback": ls.TwinModel(REFERENCE / "lavaan/sibling_interaction.txt", groups=["MZ", "DZ"], defaults="lavaan"),
    "long_chain": ls.TwinModel(f"A =~ y1\nadditive: A\n{CHAIN}"),
}


@pytest.mark.parametrize("name", MODELS)
def test_implied_covariance_and_derivatives(name):
    table = MODELS[name].table()
    names, group = [parameter.name for parameter in table.parameters], len(table.kins) - 1
    theta = np.random.default_rng(1).uniform(0.2, 0.7, (len(names), 1))
    text, implied = semopy_text(table, group), Implied(table, group)
    live = GroupModel.of(text)
    labels, observed = Function(live.labels, names), live.observed
    live.update_matrices(labels.value(theta)[:, 0])
    sigma, parts = live.calc_sigma()
    ours = Function([implied.covariance(first, second) for first in observed for second in observed], names)
    assert ours.value(theta)[:, 0] == approx(sigma.ravel())
    by_label = np.array(live.calc_sigma_grad(*parts)).reshape(len(live.labels), -1).T
    assert ours.jacobian(theta)[..., 0] == approx(by_label @ labels.jacobian(theta)[..., 0], abs=1e-9)


def test_optimum_is_that_of_semopys_objective():
    frame = twins(3, a=0.7, c=0.5, e=0.5)
    result = ls.fit(ACE, ls.TwinData(frame))
    groups = []
    for zygosity, pairs in frame.groupby("zygosity"):
        live, centred = result.semopy_model(zygosity), pairs[["y1", "y2"]].to_numpy() - pick(result, "mean")
        live.load_cov(centred.T @ centred / len(pairs))
        groups.append((live, len(pairs)))
    found = minimize(
        lambda x: sum(n * live.obj_mlw(x) for live, n in groups), [0.5] * 3, method="Nelder-Mead", tol=1e-9
    )
    labels = [label for label, parameter in groups[0][0].parameters.items() if parameter.active]
    assert np.abs(found.x) == approx([pick(result, label)[0] for label in labels], abs=1e-5)


def test_printed_text_is_read_by_plain_semopy():
    plain = semopy.Model(ls.model("ace", "body mass").semopy_syntax("DZ"), cov_diag=True)
    assert {label for label, parameter in plain.parameters.items() if parameter.active} == {"a", "c", "e"}


def test_models_built_in_threads_do_not_mix():
    def build(number):
        table = ls.model("cholesky", *[f"t{number}_{i}" for i in range(1 + number % 3)]).table()
        first = table.observed[0].name
        return len(Implied(table, 1).covariance(first, first).terms)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(build, range(60))) == {3}
