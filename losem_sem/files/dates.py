"""Dates and times in any form, which are neither numbers nor categories."""

import datetime
import re

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_DAYS = (
    r"\d{4}([-/.])\d\d?\1\d\d?",
    r"\d\d?([-/.]) ?\d\d?\2 ?(?:\d\d|\d{4})",
    r"(?:18|19|20)\d\d[-/](?:0\d|1[0-2])|(?:0?\d|1[0-2])/(?:18|19|20)\d\d",
    rf"\d{{4}}[-/ ]?{_MONTH}(?:[-/ ]?\d\d?)?",
    rf"(?:\d\d?\.?[-/ ]?)?{_MONTH}[-/ ]?(?:\d\d?,? )?(?:\d\d|\d{{4}})",
)
_TEXT = re.compile(rf"(?:{'|'.join(_DAYS)})(?:[ T:]{_TIME}.*)?|{_TIME}", re.IGNORECASE)
# The display formats under which SPSS, Stata and SAS store dates as numbers.
FORMATS = re.compile(r"%-?[td]|[AEJS]?DATE|[DM]?TIME|YMDHMS|MOYR|QYR|WKYR|[YMD]{6}|MONYY|[EBI]S?8601", re.IGNORECASE)


def holds_dates(column: pd.Series) -> bool:
    """Whether a column has a type for dates, or most of its values spell one, if only as a number like 19840517."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    values = column.iloc[:: max(len(column) // 2000, 1)].dropna()
    if column.dtype.kind in "biuf":
        days = values.to_numpy(dtype=float).clip(0, 1e9)
        valid = (days % 1 == 0) & (np.abs(days - 19.75e6) < 1.25e6) & (np.abs(days % 100 - 16) < 16)
        return len(days) > 0 and bool(np.mean(valid & (np.abs(days // 100 % 100 - 6.5) < 6)) > 0.9)
    kinds = (datetime.date, datetime.time, datetime.timedelta, np.datetime64)
    found = [isinstance(v, kinds) or bool(_TEXT.fullmatch(str(v).strip())) for v in values.unique()[:200]]
    return sum(found) > len(found) / 2
