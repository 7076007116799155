"""How far each method's A, C and E lie from the truth, and how often its intervals hold it, over many shapes of G×E.

Each data set has 1,000 pairs, a third of them MZ, a standard normal moderator and a main effect of 0.3. The curves are
read at 21 targets from −2 to 2. Eight shapes are fixed, and each data set of "random" has a shape of its own.
"""

import time

import numpy as np
import pandas as pd
from operating_designs import ace, study_3
from reproduction import Run

import losem_sem as ls

TARGETS, MODEL = np.linspace(-2, 2, 21), ls.model("ace", "y")
SHAPES = {
    "flat": lambda m: (0.4, 0.4, 0.2),
    "study 2": lambda m: ((0.4**0.5 + 0.15 * m) ** 2, (0.4**0.5 - 0.15 * m) ** 2, 0.2),
    "study 3": study_3,
    "A grows": lambda m: (0.45 * np.exp(0.35 * m), 0.25, 0.3),
    "E rises": lambda m: (0.6, 0.0, 0.35 * np.exp(0.3 * m)),
    "step": lambda m: (0.3 + 0.4 / (1 + np.exp(-5 * m)), 0.25, 0.25),
    "bump": lambda m: (0.35 + 0.45 * np.exp(-2 * m**2), 0.25, 0.25),
    "C falls": lambda m: (0.45, 0.5 / (1 + np.exp(1.5 * m)), 0.3),
}
METHODS = {
    "smooth": lambda data: ls.smooth(MODEL, data, "m", TARGETS),
    "losem": lambda data: ls.losem(MODEL, data, "m", TARGETS),
    "losem, published": lambda data: ls.losem(MODEL, data, "m", TARGETS, "published"),
    "losem, local-linear": lambda data: ls.losem(MODEL, data, "m", TARGETS, "local-linear"),
    "parametric": lambda data: ls.parametric(MODEL, data, "m", 1, TARGETS),
}


def random_factor(random):
    """A positive function of the moderator: growth, a squared line, a step, a bump, a wave or a U."""
    size, centre, width = (
        random.choice([-1, 1]) * random.uniform(0.3, 1),
        random.uniform(-1, 1),
        random.uniform(0.5, 1.2),
    )
    return [
        lambda m: np.exp(0.45 * size * m),
        lambda m: (1 + 0.25 * size * m) ** 2,
        lambda m: 1 + 0.7 * size * np.tanh((m - centre) / width),
        lambda m: np.exp(size * (np.exp(-(((m - centre) / width) ** 2) / 2) - 0.4)),
        lambda m: 1 + 0.5 * size * np.sin(m / width + 3 * centre),
        lambda m: np.exp(0.2 * size * (np.minimum((m - centre) ** 2, 6) - 1)),
    ][random.integers(6)]


def random_shape(random):
    """Any of the sources change, each in its own way; or all change alike; or A gains what C loses."""
    levels = random.uniform([0.2, 0.1, 0.15], [0.7, 0.45, 0.45]) * [1, random.random() > 0.3, 1]
    a, c, e = levels = levels / levels.sum()
    factors, changing = [random_factor(random) for _ in levels], random.random(3) < [0.55, 0.3, 0.35]
    return random.choice(
        [
            lambda m: [level * (f(m) if own else 1) for level, f, own in zip(levels, factors, changing, strict=True)],
            lambda m: [level * factors[0](m) for level in levels],
            lambda m: (a + (gain := min(a, c) * np.tanh(factors[0](m) - 1)), c - gain, e),
        ],
        p=[0.75, 0.1, 0.15],
    )


def one_data_set(shape, seed, methods=tuple(METHODS), pairs=1000):
    random = np.random.default_rng([seed, *shape.encode()])
    truth, is_mz = SHAPES.get(shape) or random_shape(random), np.arange(pairs) < pairs // 3
    m = random.normal(size=(pairs, 1))
    y = 0.3 * m + ace(random, is_mz, truth(m))
    frame = pd.DataFrame({"zygosity": np.where(is_mz, "MZ", "DZ"), "m": m[:, 0], "y1": y[:, 0], "y2": y[:, 1]})
    data, rows = ls.TwinData(frame, real_values=True, trust_zygosity=True), []
    true = np.array(np.broadcast_arrays(*truth(TARGETS), TARGETS)[:3]).T.ravel()
    for method in methods:
        start = time.perf_counter()
        table = METHODS[method](data).components
        seconds, table = time.perf_counter() - start, table[table.quantity.isin(list("ACE"))]
        inside = ((table.lower - 1e-9 <= true) & (true <= table.upper + 1e-9)).to_numpy()
        row = {"shape": shape, "method": method, "error": 1000 * ((table.estimate - true) ** 2).mean()}
        row |= {"coverage": 100 * inside.mean(), "coverage of A": 100 * inside[::3].mean()}
        rows.append(row | {"width": (table.upper - table.lower).mean(), "seconds": seconds})
    return rows


def main():
    run = Run(__doc__, "curve-error", sets=200, first=1000, methods=list(METHODS))
    sets, first = 1 if run.quick else run.options.sets, run.options.first
    counts = dict.fromkeys(SHAPES, sets) | {"random": 4 * sets}
    jobs = [(shape, first + n, run.options.methods) for shape, count in counts.items() for n in range(count)]
    table = pd.DataFrame([row for rows in run.map(one_data_set, jobs) for row in rows])
    for caption, column in (
        ("Mean squared error × 1,000", "error"),
        ("Coverage of A, C and E, in per cent", "coverage"),
    ):
        run.table(caption, table.pivot_table(column, "method", "shape", sort=False).round(1).reset_index())
    for caption, rows in table.groupby(np.where(table["shape"] == "random", "Random shapes", "The eight shapes")):
        methods = rows.drop(columns="shape").groupby("method", sort=False)
        run.table(caption, methods.mean().assign(error_se=methods.error.sem()).reset_index())
    run.finish()


if __name__ == "__main__":
    main()
