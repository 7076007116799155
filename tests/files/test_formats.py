"""What a format says about its columns: R's attributes, dates, indexes, sheets and encodings."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import ACE, REFERENCE, pick, run, twins
from pytest import approx

import losem_sem as ls

FRAME = twins(3, pairs=300)
EXPECTED = ls.fit(ACE, ls.TwinData(FRAME)).minus2ll
DAYS = pd.date_range("1980-01-01", periods=30, freq="37D").repeat(10)


def minus2ll(source, trait="y", covariates=(), **options):
    return ls.fit(ls.model("ace", trait, covariates=covariates), ls.TwinData(source, **options)).minus2ll


@pytest.mark.parametrize("name", ["odd.rds", "odd.RData"])
def test_r_files_keep_havens_attributes_among_odd_columns(name, families):
    """scripts/peers/readings.R wrote them, from the same twins."""
    for covariates in ([], ["ses", "region"]):
        expected = ls.fit(ls.model("ace", "y1", covariates=covariates), families).minus2ll
        assert minus2ll(REFERENCE / name, "y1", covariates) == approx(expected)


def test_what_an_r_file_cannot_give(families):
    path = REFERENCE / "odd.rds"
    with pytest.raises(ls.DataError, match="Don't know"):
        minus2ll(path, "y2")
    assert minus2ll(path, "y2", missing=7.0005) == approx(ls.fit(ls.model("ace", "y2"), families).minus2ll)
    with pytest.raises(ls.DataError, match="labels the zygosity code"):
        minus2ll(path, "y1", mz=1, dz=2)
    for column in ("born", "seen"):
        with pytest.raises(ls.DataError, match="dates"):
            minus2ll(path, "y1", column)
    for column in ("both", "notes"):
        with pytest.raises(ls.DataError, match=column):
            minus2ll(path, "y1", column)


DATED = {
    "a.csv": lambda f, p: f.to_csv(p, index=False),
    "day_first.csv": lambda f, p: f.to_csv(p, index=False, date_format="%d.%m.%Y"),
    "month_first.csv": lambda f, p: f.to_csv(p, index=False, date_format="%m/%d/%y"),
    "named.csv": lambda f, p: f.to_csv(p, index=False, date_format="%d%b%Y"),
    "sas.csv": lambda f, p: f.to_csv(p, index=False, date_format="%d%b%Y:%H:%M:%S"),
    "year_first.csv": lambda f, p: f.to_csv(p, index=False, date_format="%Y-%b"),
    "digits.csv": lambda f, p: f.to_csv(p, index=False, date_format="%Y%m%d"),
    "a.xlsx": lambda f, p: f.to_excel(p, index=False),
    "a.sav": lambda f, p: pyreadstat.write_sav(f, p),
    "a.dta": lambda f, p: f.to_stata(p, write_index=False, convert_dates={"born": "td"}),
    "months.dta": lambda f, p: f.to_stata(p, write_index=False, convert_dates={"born": "tm"}),
    "a.xpt": lambda f, p: pyreadstat.write_xport(f, p),
    "a.parquet": lambda f, p: f.assign(born=f.born.dt.date).to_parquet(p),
}


@pytest.mark.parametrize("name", DATED)
def test_dates_are_neither_numbers_nor_categories(name, tmp_path):
    DATED[name](FRAME.assign(born=DAYS), tmp_path / name)
    data = ls.TwinData(tmp_path / name)
    assert ls.fit(ACE, data).minus2ll == approx(EXPECTED)
    for analysis in (ls.losem, ls.categorical):
        with pytest.raises(ls.DataError, match="'born' holds dates"):
            analysis(ACE, data, "born")
    with pytest.raises(ls.DataError, match="'born' holds dates"):
        minus2ll(tmp_path / name, covariates="born")


def test_a_named_index_is_a_column(tmp_path):
    FRAME.set_index("zygosity").to_parquet(tmp_path / "a.parquet")
    assert minus2ll(tmp_path / "a.parquet") == approx(EXPECTED)


@pytest.mark.parametrize("trait", ["HT", "WEIGHT", "TW", "S"])
def test_upper_case_names_that_end_like_a_suffix(trait):
    frame = FRAME.rename(columns={"y1": f"{trait}1", "y2": f"{trait}2"}).rename(columns=str.upper)
    assert minus2ll(frame, trait) == approx(EXPECTED) and minus2ll(frame, trait.lower()) == approx(EXPECTED)


def test_a_read_me_sheet_is_not_the_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"column": list(FRAME), "missing": -9, "since": 2019}).to_excel(book, sheet_name="Read me")
        FRAME.to_excel(book, sheet_name="Twins", index=False)
    assert minus2ll(path) == approx(EXPECTED)
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[:200].to_excel(book, sheet_name="Pilot", index=False)
    with pytest.raises(ls.DataError, match=r"Twins.*Pilot.*sheet="):
        minus2ll(path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.dta.gz"])
def test_packed_files(name, tmp_path):
    (FRAME.to_csv if "csv" in name else FRAME.to_stata)(tmp_path / name)
    assert minus2ll(tmp_path / name) == approx(EXPECTED)


@pytest.mark.parametrize(
    ("trait", "saved", "options"),
    [
        ("y≥0", "utf-8", {}),
        ("β", "utf-8", {}),
        ("größe", "cp1252", {}),
        ("âge’s", "cp1252", {}),
        ("рост", "cp1251", {"encoding": "cp1251"}),
        ("身長", "shift_jis", {"encoding": "shift_jis"}),
    ],
)
def test_encodings(trait, saved, options, tmp_path):
    frame = FRAME.rename(columns={"y1": f"{trait}_T1", "y2": f"{trait}_T2"})
    frame.to_csv(path := tmp_path / "a.csv", index=False, encoding=saved)
    assert minus2ll(path, trait, **options) == approx(EXPECTED)
    assert run(f"fit {path} --trait {trait} --encoding {saved}") == 0
    with pytest.raises(ls.LosemError, match="encoding"):
        minus2ll(path, trait, encoding="klingon")


@pytest.mark.parametrize("variant", ["U.S.", "us.", "ＵＳ", " Us "])
def test_one_level_in_two_spellings(variant):
    clean = FRAME.assign(site=np.where(FRAME.m > 0, "US", "UK"))
    mixed = clean.assign(site=clean.site.mask((clean.site == "US") & (clean.index % 2 == 0), variant))
    for frame in (mixed, mixed.astype({"site": "category"})):
        assert minus2ll(frame, covariates="site") == approx(minus2ll(clean, covariates="site"))
        assert len(pick(ls.categorical(ACE, ls.TwinData(frame), "site"), "A")) == 2


def test_printing_on_a_western_windows_console():
    code = "import losem_sem as ls; m = ls.model('ace', 'bmi'); print(m, ls.fit(m, ls.example()), ls.example())"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "-2LL" in done.stdout.decode("cp1252")
