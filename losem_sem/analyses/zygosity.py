"""The fit with known zygosity beside the mixture."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..data.twin_data import TwinData
from ..results.model_result import ModelResult
from ..results.result import Result
from ..sample.draw import draw
from ..specification.model import TwinModel
from ..support import checked
from .compare import Comparison, side_by_side
from .fit import fit_sample
from .imputed import over_imputations


class ZygosityComparison(Comparison):
    analysis, heading = "zygosity", "Known zygosity beside the mixture"
    names_model, _fitted = True, ModelResult._fitted

    def _own_methods(self) -> Iterable[str]:
        return ()


@checked
@over_imputations
def compare_zygosity(
    model: TwinModel, data: TwinData, p_mz: float | str | None = None, *, intervals: str = "auto", level: float = 0.95
) -> Result:
    """Fit same-sex pairs with their known zygosity and with it hidden: Table 4 of Benyamin et al. (2006).

    Both fits are on the same scale, which is the normal one unless the model says otherwise.

    Parameters
    ----------
    model, data, intervals, level
        As in `fit`.
    p_mz
        The probability of being MZ once zygosity is hidden. By default it is the observed share.

    Returns
    -------
    Result
        With `components` of both fits, among them `familial_share`, which is A + C; and the mixture's `sensitivity`.

    Examples
    --------
    >>> import losem_sem as ls
    >>> both = ls.compare_zygosity(ls.model("ace", "bmi"), ls.example("australian"))
    >>> both.components.query("quantity == 'A_share'").model.tolist()
    ['known', 'mixture']
    """
    twins = data.excluding(~np.isin(data.kind, ("MZ", "DZ")), "zygosity not known")
    mixture = draw(model, twins.without_zygosity(p_mz))
    known = draw(
        model.changed(kurtosis=0.0, scale=model.scale or "normal"),
        twins.excluding(twins.sexes.opposite, "opposite sex"),
    )
    results = {"known": fit_sample(known, intervals, level), "mixture": fit_sample(mixture, intervals, level)}
    tables = side_by_side(results, "mixture")
    unique = tables["components"].query("quantity == 'E_share'")
    turned = {"estimate": 1 - unique.estimate, "lower": 1 - unique.upper, "upper": 1 - unique.lower}
    both = pd.concat([tables["components"], unique.assign(quantity="familial_share", **turned)])
    tables["components"] = both.sort_values("model", kind="stable", ignore_index=True)
    statistics = {"pairs": len(mixture), "p_mz": float(mixture.p_mz.mean())}
    return ZygosityComparison.of(known, mixture.settings() | {"level": level}, statistics, tables)
