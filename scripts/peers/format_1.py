"""Makes tests/reference/format-1. Run it from the top folder, with release 0.1.0 installed."""

import losem_sem as ls

assert ls.__version__ == "0.1.0"
curve = ls.losem(ls.model("ace", "bmi"), ls.example("australian"), "age", [20, 40], "published")
curve.permutation_test(19)
curve.save("tests/reference/format-1", overwrite=True, plots=False)
