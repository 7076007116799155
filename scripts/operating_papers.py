"""The calibration of comparisons, latent traits, imputations, published moments and whole studies."""

from dataclasses import replace

import numpy as np
import pandas as pd
from operating_designs import FACTOR, with_indicators
from operating_outcomes import covered, rejected, true_values

import losem_sem as ls

ERROR = 4 * 0.3**2  # the variance of each indicator's error


def plain_design(study):
    return not (
        study.binary or study.moderated or study.options or len(study.traits("y")) > 1 or "m" not in study.frame
    )


def own_models(study, data, seed):
    if not plain_design(study):
        return
    level = replace(study, frame=study.frame.assign(y1=study.frame.plain1, y2=study.frame.plain2))
    data, model = with_indicators(level, seed).data, ls.TwinModel(FACTOR)
    specifics = "".join(
        f"\nAs{k} =~ s{k}*{name}; additive: As{k}" for k, name in enumerate(["first", "second", "third"])
    )
    models = {
        "factor": model,
        "equal errors": model.equate("first~~first", "second~~second", "third~~third"),
        "specific A": ls.TwinModel(FACTOR + specifics),
        "cholesky": ls.model("cholesky", "first", "second", "third"),
    }
    fits = {name: ls.fit(own, data, intervals="wald") for name, own in models.items()}
    for fewer, wider in (("equal errors", "factor"), ("factor", "specific A"), ("factor", "cholesky")):
        tests = ls.compare(fits[fewer], fits[wider]).tests
        yield from rejected("own models", [f"{fewer} against {wider}"], tests.p_value)
    fit, (a, c, e) = fits["factor"], study.truth(0)
    yield from covered("factors", fit.factors, true_values(study, fit.factors, np.zeros(len(fit.factors))))
    total = a + c + e
    loading = fit.standardized.query("label == 'l3'").rename(columns={"label": "quantity"})
    yield from covered("standardized", loading, (1.44 * total / (1.44 * total + ERROR)) ** 0.5)
    part = fit.parts.query("quantity == 'rP_A'")[:1]
    yield from covered("parts", part, 0.8 * a / np.sqrt((total + ERROR) * (0.64 * total + ERROR)))


def imputations(frame, random, count=10):
    """Twin 2 of 30% of the pairs, hidden and then drawn by predictive mean matching on a bootstrap of the others."""
    frame = frame.dropna(subset=["y1", "y2"]).reset_index(drop=True)
    hidden, copies = random.random(len(frame)) < 0.3, [frame.copy() for _ in range(count)]
    design = np.column_stack([pd.get_dummies(frame.zygosity), frame.m, frame.y1]).astype(float)
    for own in (frame.zygosity.str.startswith(kind).to_numpy() for kind in ("MZ", "DZ")):
        for copy in copies:
            donors, takers = random.choice(np.flatnonzero(own & ~hidden), np.sum(own & ~hidden)), own & hidden
            fitted = design @ np.linalg.lstsq(design[donors], frame.y2.to_numpy()[donors])[0]
            nearest = np.argsort(np.abs(fitted[takers, None] - fitted[donors]), axis=1)[:, :5]
            donor = donors[nearest[np.arange(len(nearest)), random.integers(5, size=len(nearest))]]
            copy.loc[takers, "y2"] = fitted[takers] + frame.y2.to_numpy()[donor] - fitted[donor]
    return copies


def imputed(study, data, seed):
    if not plain_design(study):
        return
    data = ls.TwinData(
        imputations(study.frame, np.random.default_rng([seed, 4])),
        double_entered=False,
        real_values=True,
        trust_zygosity=True,
    )
    found = ls.losem(study.model("y"), data, "m", target_count=7)
    table = found.components.query("quantity != 'mean'")
    yield from covered("imputed, curve", table, true_values(study, table, table.target.to_numpy()))
    flat = found.shape_tests().query("hypothesis == 'flat'")
    yield from rejected("imputed, flat", flat.quantity, flat.p_value)
    fit = ls.fit(ls.model("ace", "y", covariates="m"), data).components.query("quantity != 'mean'")
    yield from covered("imputed, fit", fit, true_values(study, fit, np.zeros(len(fit))))
    tests = ls.categorical(study.model("y"), data, "m", 0.0).tests[:-1]
    yield from rejected("imputed, categorical", tests.hypothesis, tests.p_value)


def whole_study(study, data, seed):
    """Whether the report announces any G×E. Its permutation test can make no finding, and is left out."""
    if not study.moderated:
        found = ls.study(data, study.traits("y"), moderator="m", permutations=0, seed=seed, progress=False).findings
        yield "size", "study", "any finding", found.found.any()


def published(study, data, seed):
    if not plain_design(study):
        return
    frame = study.frame[study.frame.zygosity != "DZFM"].dropna(subset=["plain1", "plain2"])
    pairs = {name: own[["plain1", "plain2"]] for name, own in frame.groupby(frame.zygosity.str[:2])}
    for kind, matrix in (("covariance", pd.DataFrame.cov), ("correlation", pd.DataFrame.corr)):
        groups = {name: {kind: matrix(own), "pairs": len(own)} for name, own in pairs.items()}
        data = ls.TwinData.from_moments(groups, trust_zygosity=True)
        shares = ls.fit(study.model("plain"), data).components.query("quantity.str.endswith('_share')")
        yield from covered(f"published {kind}s", shares, true_values(study, shares, np.zeros(3))) if study.fits else ()
