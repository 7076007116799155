"""Sizes above real use, past which a request is refused before any work is done."""

from numbers import Integral, Real

from .errors import SettingError

TRAITS = 12
COVARIATE_COLUMNS = 60
PARAMETERS = 600
CONSTRAINTS = 40
IMPUTATIONS = 200
COMPARED = 30
STUDIED_TRAITS = 6
SUMMARISED_PAIRS = 2_000_000
COEFFICIENTS = 2_000
CELLS = 30_000
VARIABLES = 400
SYNTAX_CHARACTERS = 100_000
NESTING = 40
SIBLINGS = 4
TARGETS = 2_001
RESAMPLES = 100_000
STORED_VALUES = 500_000_000
CATEGORIES = 50
ORDINAL_CATEGORIES = 100
DEGREE = 10
STARTS = 1_000
SIMULATED_PAIRS = 20_000_000
FILE_BYTES = 4_000_000_000
JOBS = 20_000
WORKERS = 1_024
SEED = 2**63 - 1
FEWEST_PAIRS = 5  # on which anything in a result may rest, so that no one's own values can be worked out


def whole(what: str, value: object, least: int, most: int) -> int:
    """`value` as an integer from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise SettingError(f"{what} must be a whole number from {least:,} to the limit of {most:,}, not {value!r}.")
    return int(value)


def number(what: str, value: object, least: float, most: float) -> float:
    """`value` as a float from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise SettingError(f"{what} must be a number from {least:g} to {most:g}, not {value!r}.")
    return float(value)
