"""One group of a finished fit as a `semopy.Model`, which either tells the truth about it or says why it cannot."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import DataError, ModelError, listing
from ..support import Array
from ..syntax.suffixes import folded, split_suffix
from .semopy_model import GroupModel

_ONE_GROUP = (
    "semopy would take this one group for the whole fit, so its χ², degrees of freedom and AIC would be wrong, and it "
    "would leave out the means and the other groups. Use the result's `statistics`, and `save` for a report."
)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise ModelError(_ONE_GROUP)


class _Outcome:
    """In the place of semopy's last result. `semplot` only asks whether there is one; `report` would quote it."""

    success = True
    fun = name_obj = property(_refuse)


class LiveModel(GroupModel):
    """The model at the joint estimates, with the group's observed covariances in `mx_cov`.

    `means` are those of the variables, if the same for all pairs. `residuals` are those of the pairs analysed.
    """

    last_result = _Outcome()
    intercepts = property(_refuse)  # which `calc_stats` asks for first
    fit = predict = get_objective = grad_se_g = _refuse
    joint_covariance: Array
    means: Array | None = None
    residuals: pd.DataFrame | None = None

    def calc_fim(self, inverse: bool = False) -> Any:
        """The information that goes with the joint fit's standard errors."""
        information = np.linalg.pinv(self.joint_covariance, hermitian=True)
        return (information, self.joint_covariance) if inverse else information

    def inspect(self, mode: str = "list", what: str = "est", std_est: Any = False, **ignored: Any) -> Any:
        """As semopy's, but the standard errors are always the result's own."""
        return super().inspect(mode, what, std_est=std_est)

    def predict_factors(self, x: pd.DataFrame | None = None, center: bool = False) -> pd.DataFrame:
        """Regression scores, E(factors | observed values), of the pairs in `x`, or of this group's analysed pairs.

        semopy's own take the means for zero, and need a residual variance that a twin model has in E instead.
        """
        if x is not None and self.means is not None:
            keys = {split_suffix(folded(name)) or folded(name): name for name in map(str, x)}
            wanted = [split_suffix(folded(name)) or folded(name) for name in self.observed]
            if not set(wanted) <= set(keys):
                raise DataError(f"Factor scores need the columns {listing(self.observed, 36)}. Rename yours.")
            residuals = x[[keys[key] for key in wanted]].astype(float) - self.means
        elif x is None and self.residuals is not None:
            residuals = self.residuals
        else:
            raise ModelError(
                "Factor scores need raw, continuous traits of known zygosity, in a fit, curve or categories. Pairs "
                "other than its own need no covariates and `sex_means=False`; otherwise call it without data."
            )
        sigma, (loadings, effects) = self.calc_sigma()
        factors = {name: row for row, name in enumerate(self.vars["inner"]) if name in self.vars["latent"]}
        cross = (effects @ self.mx_psi @ loadings.T)[list(factors.values())]
        values, scores = residuals.to_numpy(), np.full((len(residuals), len(factors)), np.nan)
        patterns, which = np.unique(~np.isnan(values), axis=0, return_inverse=True)
        for number, seen in enumerate(patterns):
            if seen.any():
                rows = which.ravel() == number
                scores[rows] = values[rows][:, seen] @ np.linalg.solve(sigma[np.ix_(seen, seen)], cross[:, seen].T)
        return pd.DataFrame(scores - np.nanmean(scores, axis=0) * center, residuals.index, list(factors))
