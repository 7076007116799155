"""Kinds of trait and of pair. Each `Family` owns all that is particular to its kind."""

from .family import Family
from .intervals.censored import Censored
from .least_squares import LeastSquares
from .liability.family import Liability
from .mixture.family import Mixture
from .normal import Normal
from .summarised import Summarised

# A sample belongs to the first family that claims it.
FAMILIES: list[type[Family]] = [Summarised, Liability, Censored, Mixture, LeastSquares, Normal]
