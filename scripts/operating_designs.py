"""The data of the calibration run, drawn without the package. Only Study 3 has any G×E.

Each data set has a trait `y`; the same without its main effect, `plain`; and `z`, which also has no C.
"""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

import losem_sem as ls

PLAIN = (0.4, 0.3, 0.3)
WITHOUT_C = (0.6, 0.0, 0.4)
LOADINGS = {"first": 1.0, "second": 0.8, "third": 1.2}
FACTOR = """F =~ 1*first + l2*second + l3*third; A =~ a*F; C =~ c*F; E =~ e*F
additive: A; shared: C; unique: E"""
DESIGNS = {
    "normal": "A, C, E = .4, .3, .3, a standard normal moderator m, and a main effect of 0.3 m",
    "skewed": "exp(0.5 y), to which the main effect is then added",
    "heavy tails": "pairs from Student's t with 6 degrees of freedom",
    "real twins": "Australian pairs' BMI and sexes, drawn with replacement, each with another pair's age",
    "curved mean": "a main effect of 0.35 m² + 0.5 sin 2m",
    "skewed moderator": "m = exp(0.7 z), with a main effect of 0.5 m",
    "heritable moderator": "each twin has their own m, half heritable, with a main effect of 0.6 m",
    "C at zero": "A, C, E = .6, 0, .4",
    "missing twins": "the skewed trait, without twin 2 in 30% of pairs, more often where m is high",
    "clusters": "schools of 6 pairs, which share half of C and half of m",
    "weights": "log-normal sampling weights whose coefficient of variation is 0.5",
    "binary": "the normal trait cut at 0.6, so that prevalence runs from 11% to 50% over ±2 SD",
    "two traits": "a Cholesky model of two traits like that with C at zero, whose sources correlate 0.5",
    "study 3": "the paper's a = 1 + 0.25 m − 0.2 m² − 0.05 m³, with C, E = .4, .2",
}


@dataclass
class Study:
    """`truth(m)` gives A, C and E. The twin model `fits` exactly unless the pairs are real."""

    frame: pd.DataFrame
    truth: object
    mean: object = None
    options: dict = field(default_factory=dict)
    fits: bool = True
    name: str = ""

    def traits(self, trait):
        return [trait, f"other_{trait}"][: 1 + ("other_y1" in self.frame)]

    def model(self, trait):
        return ls.model("ace", *self.traits(trait))

    @property
    def moderated(self):
        return np.ndim(self.truth(np.zeros(2))[0]) > 0

    @property
    def binary(self):
        return self.frame.y1.nunique() == 2

    @property
    def data(self):
        return ls.TwinData(self.frame, double_entered=False, real_values=True, trust_zygosity=True, **self.options)


def ace(random, is_mz, variances, school=None):
    """Normal twins (pairs, 2). Each of the three variances is a number or a column."""
    pairs, shared = len(is_mz), np.where(is_mz, 1, 0.5)[:, None]
    genes = np.sqrt(shared) * random.normal(size=(pairs, 1)) + np.sqrt(1 - shared) * random.normal(size=(pairs, 2))
    home = random.normal(size=(pairs, 1))
    if school is not None:
        home = (home + random.normal(size=pairs)[school, None]) / np.sqrt(2)
    sources = (genes, home, random.normal(size=(pairs, 2)))
    return sum(np.sqrt(variance) * source for variance, source in zip(variances, sources, strict=True))


def lognormal_components(a, c, e):
    """Those of exp(0.5 y), whose covariance is exp(1/4) (exp(r/4) − 1) where y correlates r."""
    total, mz, dz = np.exp(0.25) * np.expm1(np.array([1, a + c, a / 2 + c]) / 4)
    return 2 * (mz - dz), 2 * dz - mz, total - mz


def lognormal_without_c():
    """The A, C and E of y for which exp(0.5 y) has an MZ correlation of exactly twice the DZ."""
    dz = 4 * np.log1p(np.expm1(0.6 / 4) / 2)
    return 2 * (0.6 - dz), 2 * dz - 0.6, 0.4


@cache
def australian(same_sex):
    """The pairs with a BMI and an age, and the components that the model gives for all of them."""
    frame = ls.example().frame.dropna(subset="age").dropna(subset=["bmi1", "bmi2"], how="all")
    frame = frame.assign(zygosity=frame.zygosity.replace("DZOS", "DZFM"))
    frame = frame[frame.zygosity != "DZFM"] if same_sex else frame
    fit = ls.fit(ls.model("ace", "bmi"), ls.TwinData(frame), intervals="wald")
    return frame, tuple(fit.components.estimate[:3])


def real_twins(random, pairs, same_sex=False):
    frame, truth = australian(same_sex)
    drawn = frame.iloc[random.integers(len(frame), size=pairs)]
    columns = {f"{trait}{twin}": drawn[f"bmi{twin}"].to_numpy() for trait in ("y", "z", "plain") for twin in (1, 2)}
    age = (random.choice(frame.age, pairs) - frame.age.mean()) / frame.age.std()
    return Study(pd.DataFrame({"zygosity": drawn.zygosity.to_numpy(), "m": age} | columns), lambda m: truth, fits=False)


def with_second_moderator(study, seed):
    """The study with a moderator s that correlates 0.5 with m. It changes no variance, but the mean by 0.3 m s."""
    frame, m = study.frame.copy(), study.frame.filter(regex="^m").mean(axis=1)
    frame["s"] = (m - m.mean()) / m.std() / 2 + 0.75**0.5 * np.random.default_rng([seed, 1]).normal(size=len(m))
    if frame.y1.nunique() > 2:
        frame[["y1", "y2"]] += (0.3 * m * frame.s).to_numpy()[:, None]
    return replace(study, frame=frame, mean=None)


def with_moderating_trait(study, seed, curved):
    """The study with a normal trait x, of which y is 0.4 times x and the `plain` trait; or a `curved` function of x."""
    x = ace(np.random.default_rng([seed, 2]), study.frame.zygosity.str.startswith("MZ").to_numpy(), PLAIN)
    y = 0.4 * x + curved * (0.2 * x**2 + 0.3 * np.sin(2 * x)) + study.frame[["plain1", "plain2"]].to_numpy()
    return replace(study, frame=study.frame.assign(x1=x[:, 0], x2=x[:, 1], y1=y[:, 0], y2=y[:, 1]), mean=None)


def with_indicators(study, seed):
    """The study with three measures of y, whose LOADINGS are constant and whose errors are skewed."""
    errors = np.random.default_rng([seed, 3]).gamma(4, 0.3, (len(LOADINGS), 2, len(study.frame)))
    columns = {
        f"{name}_T{twin}": loading * study.frame[f"y{twin}"] + own[twin - 1]
        for (name, loading), own in zip(LOADINGS.items(), errors, strict=True)
        for twin in (1, 2)
    }
    return replace(study, frame=study.frame.assign(**columns))


def study_3(m):
    return (1 + 0.25 * m - 0.2 * m**2 - 0.05 * m**3) ** 2, 0.4, 0.2


def draw(design, pairs, seed):
    random = np.random.default_rng([seed, pairs, list(DESIGNS).index(design)])
    if design == "real twins":
        return real_twins(random, pairs)
    is_mz, m, options = np.arange(pairs) % 5 < 2, random.normal(size=(pairs, 1)), {}
    frame, school = pd.DataFrame({"zygosity": np.where(is_mz, "MZ", "DZ")}), None
    truth, mean = WITHOUT_C if design in ("C at zero", "two traits") else PLAIN, np.polynomial.Polynomial([0, 0.3])
    skewed = design in ("skewed", "missing twins")
    if design == "curved mean":
        mean = lambda m: 0.35 * m**2 + 0.5 * np.sin(2 * m)  # noqa: E731
    elif design == "skewed moderator":
        m, mean = np.exp(0.7 * m), np.polynomial.Polynomial([0, 0.5])
    elif design == "heritable moderator":
        m, mean = ace(random, is_mz, (0.5, 0, 0.5)), np.polynomial.Polynomial([0, 0.6])
    elif design == "clusters":
        frame["school"] = school = np.arange(pairs) // 6
        m, options = (m + random.normal(size=pairs)[school, None]) / np.sqrt(2), {"cluster": "school"}
    elif design == "weights":
        frame["w"], options = random.lognormal(0, np.sqrt(np.log(1.25)), pairs), {"weights": "w"}
    y = ace(random, is_mz, study_3(m) if design == "study 3" else truth, school)
    z = ace(random, is_mz, lognormal_without_c() if skewed else WITHOUT_C)
    if skewed:
        y, z, truth = np.exp(y / 2) - np.exp(1 / 8), np.exp(z / 2), lognormal_components(*truth)
    elif design == "heavy tails":
        y, z = (values * np.sqrt(4 / random.chisquare(6, (pairs, 1))) for values in (y, z))
    y = y + mean(m)
    if design == "missing twins":
        lone = random.logistic(size=pairs) < m[:, 0] - 1
        y[lone, 1] = z[lone, 1] = np.nan
    elif design == "binary":
        y, z, mean = 1.0 * (y > 0.6), 1.0 * (z > 0.6), None
    frame[["y1", "y2", "z1", "z2"]] = np.hstack([y, z])
    frame[["m1", "m2"] if m.shape[1] == 2 else ["m"]] = m
    if mean is not None:  # for the analyses that take no moderator
        frame[["plain1", "plain2"]] = y - mean(m)
    else:
        frame[["plain1", "plain2"]] = 1.0 * (ace(random, is_mz, truth) > 0.6)
    if design == "two traits":
        own, other = y - mean(m), np.sqrt(0.75) * ace(random, is_mz, truth)
        columns = [f"other_{trait}{twin}" for trait in ("y", "plain", "z") for twin in (1, 2)]
        frame[columns] = np.hstack([own / 2 + other + mean(m), own / 2 + other, z / 2 + other])
    return Study(frame, study_3 if design == "study 3" else lambda m: truth, mean, options)
