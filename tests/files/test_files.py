"""The Australian twins, saved in every format and layout, give one result."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from helpers import BMI, cut, pick
from pytest import approx

import losem_sem as ls

LABELS = {1: "MZ female", 2: "Monozygotic males", 3: "DZFF", 4: "dz male", 5: "DZ opposite-sex"}


@pytest.fixture(scope="module")
def table(frame):
    return frame[["fam", "zygosity", "age", "bmi1", "bmi2"]].iloc[::4].reset_index(drop=True)


@pytest.fixture(scope="module")
def same(table):
    def estimates(data):
        return ls.losem(BMI, data, "age", [25, 45]).components[["estimate", "se"]].to_numpy()

    expected = estimates(ls.TwinData(table))

    def check(source, **options):
        data = ls.TwinData(source, **options)
        assert estimates(data) == approx(expected, rel=1e-6, abs=1e-9)
        return data

    return check


def numbered(table):
    return table.assign(zygosity=table.zygosity.map({"MZFF": 1, "MZMM": 2, "DZFF": 3, "DZMM": 4, "DZOS": 5}))


def people(table):
    return pd.wide_to_long(table, "bmi", "fam", "twin").reset_index().sample(frac=1, random_state=1)


def mirrored(table):
    return pd.concat([table, table.rename(columns={"bmi1": "bmi2", "bmi2": "bmi1"})]).sample(frac=1, random_state=1)


WRITERS = {
    "a.csv": lambda t, p: t.to_csv(p),
    "a.TSV": lambda t, p: t.to_csv(p, sep="\t", index=False, na_rep="NA"),
    "a.txt": lambda t, p: p.write_text(t.to_string(index=False, na_rep=".")),
    "a.xlsx": lambda t, p: t.to_excel(p, index=False, startrow=2, startcol=1),
    "a.sav": lambda t, p: pyreadstat.write_sav(t, str(p)),
    "a.dta": lambda t, p: t.to_stata(p, write_index=False),
    "a.xpt": lambda t, p: pyreadstat.write_xport(t, str(p)),
    "a.rda": lambda t, p: rdata.write_rda(p, {"twins": t.astype({"zygosity": object})}),
    "a.rds": lambda t, p: rdata.write_rds(p, t.astype({"zygosity": object})),
    "a.parquet": lambda t, p: t.to_parquet(p),
    "continental.csv": lambda t, p: t.to_csv(p, sep=";", decimal=",", index=False),
    "quoted_commas.csv": lambda t, p: t.to_csv(p, decimal=",", index=False),
    "marked.csv": lambda t, p: t.to_csv(p, index=False, encoding="utf-8-sig", lineterminator="\r\n"),
    "utf16.txt": lambda t, p: t.to_csv(p, sep="\t", index=False, encoding="utf-16"),
    "windows.csv": lambda t, p: t.assign(größe="süß").to_csv(p, index=False, encoding="cp1252"),
    "spaces.csv": lambda t, p: p.write_text(t.to_csv(index=False).replace(",", " , ")),
    "upper.csv": lambda t, p: p.write_text(t.to_csv(index=False).upper()),
    "lower.csv": lambda t, p: p.write_text(t.to_csv(index=False).lower()),
    "gaps.csv": lambda t, p: p.write_text("\n" + t.to_csv(index=False).replace("\n", "\n\n,,,,\n", 9)),
    "titled.csv": lambda t, p: p.write_text("Twin registry, wave 2\nExported,2024,,,\n\n" + t.to_csv(index=False)),
    "row_names.txt": lambda t, p: t.to_csv(p, sep=" ", index_label=False, na_rep="NA", quoting=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(name, table, same, tmp_path):
    WRITERS[name](table, tmp_path / name)
    assert len(same(tmp_path / name)) == len(table)


def test_file_without_a_header(table, same, tmp_path):
    numbered(table).to_csv(path := tmp_path / "a.dat", sep=" ", header=False, index=False, na_rep="-999")
    same(path, names=list(table), mz=[1, 2], dz=[3, 4, 5], missing=-999)
    with pytest.raises(ls.DataError, match="names="):
        ls.TwinData(path)


def test_value_labels_and_declared_missing_values(table, same, tmp_path):
    coded, path = numbered(table).fillna({"bmi1": -9, "bmi2": -9}), str(tmp_path / "a.sav")
    pyreadstat.write_sav(
        coded, path, variable_value_labels={"zygosity": LABELS}, missing_ranges={"bmi1": [-9], "bmi2": [-9]}
    )
    same(path)
    same(path, mz=[1, 2], dz=["3", 4.0, "DZ opposite-sex"])


@pytest.mark.parametrize("suffix", ["{}", "_{}", ".{}", "_T{}", "_t{}", "_tw{}", "_twin{}", " T{}"])
def test_suffixes(suffix, table, same):
    same(table.rename(columns={f"bmi{k}": "bmi" + suffix.format(k) for k in (1, 2)}))


def test_explicit_columns(table, same):
    renamed = table.rename(columns={"bmi1": "bmi_a", "bmi2": "bmi_b"})
    same(renamed, columns={"bmi": ["bmi_a", "bmi_b"]})
    same(renamed, suffixes=["_a", "_b"])


def test_a_last_digit_may_be_a_wave(table, same):
    with pytest.raises(ls.DataError, match="wave"):
        same(table.assign(bmi3=table.bmi1))
    same(table.assign(bmi3=table.bmi1), suffixes=[1, 2])
    waves = ls.TwinData(table.rename(columns={"bmi1": "bmi_w1_T1", "bmi2": "bmi_w1_T2"}))
    assert ls.fit(ls.model("ace", "bmi_w1", sex_means=False), waves).minus2ll == approx(
        ls.fit(BMI, ls.TwinData(table)).minus2ll
    )


def test_row_per_person(table, same):
    long = people(table)
    same(long, pair="fam")
    same(long.dropna(subset="bmi").astype({"fam": str}), pair="fam", member="twin")
    same(long.assign(zygosity=long.zygosity.where(long.twin == 2)), pair="fam")


def test_siblings_in_rows_are_siblings_in_columns(families):
    long = (
        pd.wide_to_long(families.frame.reset_index(), "y1_T", "index", "who")
        .reset_index()
        .rename(columns={"y1_T": "y1"})
    )
    long, model = long[["index", "who", "zygosity", "y1"]], ls.model("siblings", "y1")
    expected = ls.fit(model, families).minus2ll
    assert ls.fit(model, ls.TwinData(long, pair="index", member="who", siblings=3)).minus2ll == approx(expected)
    coded = long.assign(zygosity=long.zygosity.mask(long.who == 3, "sib"))
    assert ls.fit(model, ls.TwinData(coded, pair="index", siblings="sib")).minus2ll == approx(expected)


def test_families_that_do_not_add_up_are_named(table):
    long = people(table)
    with pytest.raises(ls.DataError, match=r"more than two twins: (5, 9|9, 5)\."):
        ls.TwinData(pd.concat([long, long[long.fam.isin([5, 9]) & (long.twin == 1)]]), pair="fam")
    with pytest.raises(ls.DataError, match=r"disagree on zygosity in these families: 13\."):
        ls.TwinData(long.assign(zygosity=long.zygosity.mask((long.fam == 13) & (long.twin == 1), "DZ")), pair="fam")


@pytest.mark.parametrize("options", [{}, {"pair": "fam"}, {"double_entered": True}])
def test_double_entry_is_never_counted_twice(options, table, same):
    data = same(mirrored(table).assign(person=lambda t: np.arange(len(t)), q1=1, q2=2), **options)
    assert data.dropped == {"second entry of a double-entered pair": len(table)}


def test_double_entry_without_a_family_number_or_with_lone_twins_once(table, same):
    same(mirrored(table).drop(columns="fam"))
    same(mirrored(table).query("bmi1.notna()"))


def test_double_entry_of_a_binary_trait(frame):
    binary = cut(frame[["fam", "zygosity", "bmi1", "bmi2"]], "bmi", [22])
    assert len(ls.TwinData(binary)) == len(ls.TwinData(mirrored(binary))) == 3808
    coarse = mirrored(binary.dropna().assign(zygosity=binary.zygosity.str[:2])).drop(columns="fam")
    with pytest.raises(ls.DataError, match="double_entered=True"):
        ls.TwinData(coarse)
    assert len(ls.TwinData(coarse, double_entered=True)) == len(binary.dropna())


def test_moderator_stored_as_a_factor_or_for_each_twin(table, same):
    same(table.astype({"age": "category", "bmi1": "Float64"}))
    same(table.assign(age=table.age.map("{:.0f}".format, na_action="ignore").astype("category")))
    same(
        table.assign(age_T1=table.age, age_T2=table.age.where(table.bmi2.notna()))
        .drop(columns="age")
        .rename(columns={"bmi1": "bmi_T1", "bmi2": "bmi_T2"})
    )


@pytest.mark.parametrize("code", [-99, 999, -9, 99.9, -1])
def test_undeclared_codes_stop_the_run(code, table, same):
    coded = table.fillna({"bmi1": code, "bmi2": code})
    with pytest.raises(ls.DataError, match=rf"missing=\[{code}\]"):
        same(coded)
    same(coded, missing=[code])
    same(coded, missing={"bmi": code})
    assert pick(ls.fit(BMI, ls.TwinData(coded, real_values=code)), "total") > 5


def test_codes_past_a_short_scale(frame):
    scale = cut(frame, "bmi", [0, 21, 21.5, 22, 23]).fillna({"bmi1": 8, "bmi2": 9})
    with pytest.raises(ls.DataError, match=r"missing=\[8, 9\]"):
        ls.fit(BMI, ls.TwinData(scale))


def test_real_tails_are_not_taken_for_codes(frame):
    random = np.random.default_rng(0)
    for values in (
        random.poisson(2, (3808, 2)),
        random.normal(0, 3, (3808, 2)).round(),
        random.normal(90, 6, (3808, 2)).round().clip(0, 99),
    ):
        assert ls.fit(BMI, ls.TwinData(frame.assign(bmi1=values[:, 0], bmi2=values[:, 1]))).statistics["pairs"] == 3808


def test_lone_twin_needs_no_covariate_of_the_absent_one(families):
    frame, model = families.frame, ls.model("ace", "y1", covariates="x")
    emptied = frame.assign(x_T1=frame.x_T1.where(frame.y1_T1.notna()), x_T2=frame.x_T2.where(frame.y1_T2.notna()))
    assert ls.fit(model, ls.TwinData(emptied)).minus2ll == approx(ls.fit(model, families).minus2ll)


def test_every_pair_is_accounted_for(csv):
    sample = ls.losem(BMI, ls.TwinData(csv, "zyg", mz=[1, 6], dz=[3, 8]), "age", [30]).sample
    assert sample["read"] == 3808 == sample["analysed"] + sum(sample["dropped"].values())
    assert sample["dropped"]["zygosity code not listed (10, 2, 4, 5, 7, 9)"] == 1825


@pytest.mark.parametrize(
    "write",
    [
        lambda t, p: t.assign(**{"2019": 1}).to_csv(p, index=False),
        lambda t, p: p.write_text("Family,Kind of twin,Age in years,First twin,Second twin\n" + t.to_csv(index=False)),
        lambda t, p: p.write_text("# " + t.to_csv(index=False, sep=" ", na_rep="NA")),
        lambda t, p: p.write_text(t.to_csv(index=False) + "\nNote: bmi is 7*log, see Martin, 1986\n"),
        lambda t, p: (
            t.assign(zyg_1=t.zygosity, zyg_2=t.zygosity.mask(t.bmi2.isna())).drop(columns="zygosity").to_csv(p)
        ),
    ],
)
def test_odd_headers_and_footers(write, table, same, tmp_path):
    write(table, path := tmp_path / "a.csv")
    same(path, zygosity="zyg" if "zyg_1" in path.read_text() else "zygosity")


def test_dots_in_a_semicolon_file_may_group_thousands(table, same, tmp_path):
    days = table.dropna().assign(bmi1=lambda t: (t.bmi1 * 46).round(), bmi2=lambda t: (t.bmi2 * 46).round())
    days.to_csv(path := tmp_path / "a.csv", sep=";", index=False, float_format=lambda v: f"{v:,.0f}".replace(",", "."))
    with pytest.raises(ls.DataError, match="decimal="):
        ls.fit(BMI, ls.TwinData(path))
    assert ls.fit(BMI, ls.TwinData(path, decimal=",")).minus2ll == approx(ls.fit(BMI, ls.TwinData(days)).minus2ll)


@pytest.mark.parametrize("label", ["MZ (identical)", "Monozygotic (MZ)", "1 MZ", "1: monozygotic", "(1) MONOZYGOTIC"])
def test_labels_that_spell_zygosity(label, table):
    assert set(ls.TwinData(table.assign(zygosity=label)).kind) == {"MZ"}


def test_listing_both_codes_selects():
    assert ls.fit(BMI, ls.example(mz="MZFF", dz="DZFF")).sample["groups"] == {"MZ": 1227, "DZ": 749}
    assert len(ls.example(mz="MZ", dz="DZ")) == 3808


def test_row_per_person_with_waves(table, same):
    same(people(table).assign(mood_t1=lambda t: t.bmi * 2, mood_t2=lambda t: t.bmi**2), pair="fam")


def test_undeclared_sibling_is_not_a_co_twin(table):
    long = people(table)
    with pytest.raises(ls.DataError, match="siblings="):
        ls.TwinData(
            long.assign(twin=long.twin.mask((long.fam % 3 == 0) & (long.twin == 2), 3)), pair="fam", member="twin"
        )


def test_other_kinds_of_double_entry(table, same):
    same(mirrored(table).rename(columns={"bmi1": "BMI_A", "bmi2": "BMI_B"}), suffixes=["_a", "_b"])
    same(mirrored(table).assign(twin=lambda t: t.groupby("fam").cumcount()), pair="fam", member="twin")
    same(pd.concat([table[::2], mirrored(table[1::2])]))
    with pytest.raises(ls.DataError, match="several rows"):
        same(pd.concat([table, table]), pair="fam")


@pytest.mark.parametrize(
    ("change", "value"),
    [
        (lambda t: t.assign(age=t.age.mask(t.index % 20 == 0, -1)), "-1"),
        (lambda t: t.fillna({"bmi1": 0}), "0"),
        (lambda t: t.fillna({"bmi1": 999}).assign(bmi2=t.bmi2.mask(t.index == 5, 2104)), "999, 2104"),
        (lambda t: t.assign(bmi2=t.bmi2.mask(t.index == 5, 3700)), "3700"),
        (
            lambda t: (
                cut(t, "bmi", [22])
                .fillna(-99)
                .astype(dict.fromkeys(["bmi1", "bmi2"], pd.CategoricalDtype([-99, 0, 1], True)))
            ),
            "-99",
        ),
    ],
)
def test_less_obvious_codes_and_slips(change, value, table, same):
    with pytest.raises(ls.DataError, match=rf"missing=\[{value}\]"):
        same(change(table))
