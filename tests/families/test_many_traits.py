"""The quicker forms of the normal likelihood against the plain one, and Cholesky models against their equivalents."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import losem_sem as ls
from losem_sem.engine.structure import compiled
from losem_sem.families.likelihood import Likelihood
from losem_sem.families.many_patterns import ManyPatterns
from losem_sem.families.normal_likelihood import NormalLikelihood
from losem_sem.moderation.kernels import Window
from losem_sem.moderation.moderator import Moderator
from losem_sem.sample.draw import draw


def frame_of(traits, pairs, missing=0.0, c=(0.4, 0.15), seed=3):
    names, paths = [f"y{n}" for n in range(1, traits + 1)], {"a": (0.7, 0.3), "c": c, "e": (0.55, 0.1)}
    rows = range(1, traits + 1)
    truth = {f"{s}{i}_{j}": both[i != j] for s, both in paths.items() for i in rows for j in rows[:i]}
    frame = ls.simulate(ls.model("cholesky", *names), truth, pairs, missing=missing, seed=seed).frame
    frame[["x_T1", "x_T2"]] = np.random.default_rng(seed).normal(size=(pairs, 2))
    return names, frame


@pytest.mark.parametrize(("name", "missing"), [("cholesky", 0.25), ("common_pathway", 0.25), ("cholesky", 0)])
def test_completed_pairs_and_products_give_what_a_cell_for_each_pattern_does(name, missing):
    names, frame = frame_of(5, 900, missing)
    frame.loc[:80, [f"{own}_T2" for own in names] if missing else []] = np.nan
    sample = draw(ls.model(name, *names, covariates="x"), ls.TwinData(frame))
    problem, moderator = sample.problem(), Moderator(("m",), frame.m.round(1).to_numpy()[sample.rows, None, None])
    quick, plain = problem.likelihood, NormalLikelihood(problem.structure, problem.observations)
    assert isinstance(getattr(quick, "direct", quick), ManyPatterns) == bool(missing)
    window = Window(moderator, np.array([-1.0, 0, 1]), 0.5, "gaussian", np.linspace(0.5, 2, len(sample)))
    weights, theta, exact = window.corrected(sample.strata), problem.starts(3), np.array([1.0, 0, 1])
    found, expected = (own.evaluate(theta, own.totals(weights), exact) for own in (quick, plain))
    for one, other in zip(found, expected, strict=True):
        assert one == approx(other, rel=1e-8, abs=1e-7)
    assert quick.evaluate(theta[:, :1], quick.totals(weights[:1]), 1.0)[2] == approx(found[2][..., :1], abs=1e-7)
    assert quick.slope(theta, quick.totals(weights))[1] == approx(expected[1], rel=1e-8, abs=1e-7)
    assert quick.mass(quick.totals(weights)) == approx(weights.total())
    assert quick.meat(theta, weights) == approx(Likelihood.meat(plain, theta, weights), rel=1e-7, abs=1e-5)


def test_only_whole_and_free_triangles_are_factors():
    def count(model):
        factors = compiled(model.table()).factors
        return 0 if factors is None else factors.places.shape[1]

    syntax = ls.model("cholesky", "x", "y", "z").syntax
    assert count(ls.TwinModel(syntax)) == 3
    assert count(ls.TwinModel(f"{syntax}\nc3_1 == 0")) == 2
    assert count(ls.TwinModel(f"{syntax}\na2_1 == c2_1")) == 1
    assert count(ls.model("independent_pathway", "x", "y", "z")) == count(ls.model("ace", "x")) == 0


@pytest.mark.parametrize("options", [{}, {"standard_errors": "normal"}])
def test_a_singular_factor_has_the_errors_of_the_model_of_that_rank(options):
    names, frame = frame_of(3, 1500, c=(0.0, 0.0), seed=6)
    shared = np.random.default_rng(1).normal(size=len(frame))
    for name, loading in zip(names, (0.6, 0.5, 0.4), strict=True):
        frame[[f"{name}_T1", f"{name}_T2"]] += loading * shared[:, None]
    full = ls.fit(model := ls.model("cholesky", *names), data := ls.TwinData(frame), intervals="wald", **options)
    zeros = full.parameters.query("estimate == 0").label.tolist()
    assert "c3_3" in zeros
    lower = ls.TwinModel("\n".join([model.syntax, *(f"{label} == 0" for label in zeros)]))
    reduced = ls.fit(lower, data, intervals="wald", **options)
    assert full.minus2ll == approx(reduced.minus2ll, abs=1e-6)
    wanted = "quantity != 'rC'"  # which is ±1 in a factor of rank one
    for column in ("estimate", "se"):
        assert full.components.query(wanted)[column].to_numpy() == approx(
            reduced.components.query(wanted)[column], rel=1e-5
        )
    paths = reduced.parameters.merge(full.parameters.query("estimate != 0"), on="label")
    assert len(paths) > 15 and paths.se_y.to_numpy() == approx(paths.se_x, rel=1e-5)


def test_errors_of_components_are_those_of_the_model_of_direct_variances():
    names, frame = frame_of(3, 6000, c=(0.6, 0.2))
    data = ls.TwinData(frame)
    paths, direct = (ls.fit(ls.model(name, *names), data, intervals="wald") for name in ("cholesky", "ace_direct"))
    both = paths.components.merge(direct.components, on=["trait", "other_trait", "quantity"])
    assert len(both) > 30 and paths.minus2ll == approx(direct.minus2ll, abs=1e-6)
    assert both[["estimate_x", "se_x"]].to_numpy() == approx(both[["estimate_y", "se_y"]].to_numpy(), rel=1e-5)


@settings(max_examples=4)
@given(st.integers(0, 99), st.permutations(range(3)), st.integers(-4, 4), st.sampled_from([0.0, 0.2]))
def test_order_and_units_of_traits_do_not_matter_at_a_boundary(seed, order, power, missing):
    names, frame = frame_of(3, 500, missing, c=(0.0, 0.0), seed=seed)
    other = frame.assign(y2_T1=frame.y2_T1 * 10.0**power, y2_T2=frame.y2_T2 * 10.0**power)[::-1]
    first, second = (
        ls.losem(ls.model("cholesky", *own), ls.TwinData(data), "m", [-1, 1], "published")
        .components.query("quantity.str.endswith('_share') and other_trait.isna()")
        .sort_values(["target", "trait", "quantity"])
        for own, data in ((names, frame), ([names[place] for place in order], other))
    )
    assert len(first) == 18 and first.estimate.to_numpy() == approx(second.estimate, abs=1e-5)
    assert first.se.to_numpy() == approx(second.se, rel=1e-3)


@pytest.mark.parametrize(
    ("steps", "options"),
    [(False, {}), (True, {"kernel": "uniform"}), (True, {"kernel": "epanechnikov"}), (True, {"bandwidth": 0.05})],
)
def test_many_targets_give_what_a_few_do(steps, options):
    names, frame = frame_of(4, 2500, c=(0.2, 0.1))
    frame["m"] = frame.m.round().clip(-1, 1) if steps else frame.m
    model = ls.model("cholesky", *names, sources="AE" if steps else "ACE")
    data, targets, options = ls.TwinData(frame), np.linspace(-0.97, 0.99, 101).round(6), {"bandwidth": 0.7} | options

    def curve(own):
        return ls.losem(model, data, "m", own, "published", **options).components.query("quantity in ['A', 'C', 'E']")

    many, few = curve(targets), pd.concat([curve(targets[start::10]) for start in range(10)])
    both = few.merge(many, on=["target", "trait", "other_trait", "quantity"])
    assert len(both) == len(many)
    for column in ("estimate", "se", "lower", "upper"):
        assert both[f"{column}_x"].to_numpy() == approx(both[f"{column}_y"], rel=1e-4, abs=1e-5)
