"""Saved folders, plots and the report."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from helpers import ACE, BMI, REFERENCE, pick, twin_data, twins

import losem_sem as ls

DATA = twin_data(1, pairs=400)


def full_curve(data):
    curve = ls.losem(BMI, data, "age", target_count=13)
    for step in (curve.bands, curve.contrasts, curve.shape_tests, curve.bandwidths, curve.add_parametric):
        step()
    curve.permutation_test(9), curve.bootstrap(9)
    return curve


RESULTS = {
    "components shares bands rescaling overlay beside bandwidths permutations": full_curve,
    "components correlations parts diagram standardized": lambda data: ls.fit(ls.model("cholesky", "ht", "wt"), data),
    "components correlations shares parts": lambda data: ls.losem(
        ls.model("sex_limitation", "ht", "wt", sources="AE"), data, "age", [30, 40]
    ),
    "components diagram standardized": lambda data: ls.fit(BMI, data.without_zygosity()),
    "definitions components diagram standardized": lambda data: ls.fit(
        ls.TwinModel(REFERENCE / "lavaan/direct_variances.txt", groups=["MZ", "DZ"]), data
    ),
    "correlations differences": lambda data: ls.check(data, "bmi"),
    "components shares rescaling": lambda data: ls.categorical(BMI, data, "cohort"),
    "components": lambda data: ls.compare(data, "bmi"),
}


@pytest.mark.parametrize("plots", RESULTS)
def test_saved_results_reopen_whole(plots, australian, tmp_path):
    result = RESULTS[plots](australian)
    folder = result.save(tmp_path / "out")
    loaded = ls.load(folder)
    assert loaded.summary() == result.summary() and sorted(loaded.plots()) == sorted(plots.split())
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(
            loaded.tables[name], table.reset_index(drop=True), check_dtype=False, check_exact=True
        )
    assert {path.suffix for path in folder.iterdir()} == {".csv", ".png", ".html", ".json"}
    assert (folder / "report.html").read_text("utf-8").count("data:image/png") == len(plots.split())


def test_first_format_still_opens(tmp_path):
    loaded = ls.load(REFERENCE / "format-1")
    assert pick(loaded, "E") == pytest.approx([0.157379, 0.269211], abs=1e-5)
    assert "Permutation test" in loaded.summary() and loaded.plot().axes
    assert "losem-sem 0.1.0" in (loaded.save(tmp_path, plots=False) / "report.html").read_text("utf-8")


def test_run_file_and_methods(australian, tmp_path):
    curve = ls.losem(BMI, australian, "age", [30, 40], kernel="epanechnikov", bandwidth=9)
    curve.permutation_test(19, seed=42)
    folder = curve.save(tmp_path, formats=["latex", "markdown", "svg", "pdf"])
    run, page = (json.loads((folder / "run.json").read_text("utf-8")), (folder / "report.html").read_text("utf-8"))
    assert (run["format"], run["seed"], run["syntax"]) == (1, 42, BMI.syntax) and "semopy" in run["versions"]
    for stated in (
        "Epanechnikov kernel of bandwidth 9",
        "19 permutations",
        "seed 42",
        "Briley, D. A.",
        "Dropped 2",
        "additive: A",
    ):
        assert stated in page
    assert not re.search(r"<script|(src|href)=\"(?!data:)", page)
    assert (folder / "components.pdf").read_bytes().startswith(b"%PDF") and b"<svg" in (
        folder / "components.svg"
    ).read_bytes()
    assert (
        "95\\% intervals" in (folder / "components.tex").read_text()
        and "| A_share" in (folder / "components.md").read_text()
    )
    (folder / "run.json").write_text(json.dumps(run | {"format": 2}))
    with pytest.raises(ls.DataError, match="Upgrade"):
        ls.load(folder)


@pytest.mark.parametrize("name", ["<script>", "=1+1", "../x", "größe $a^$ b", "NA", "'quoted"])
def test_names_stay_text(name, tmp_path):
    frame = twins(1, pairs=300).rename(columns={"y1": f"{name}_T1", "y2": f"{name}_T2", "m": f"{name}m"})
    result = ls.losem(ls.model("ace", name), ls.TwinData(frame), f"{name}m", [0, 1])
    folder = result.save(tmp_path / "deep" / "out", formats=["markdown", "latex"])
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    assert set(ls.load(folder).components.trait) == {name}
    cells = pd.read_csv(folder / "components.csv", keep_default_na=False).trait
    assert not cells.str.startswith(("=", "+", "-", "@")).any()
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(
        (folder / "report.html").read_text("utf-8")
        + result._repr_html_()
        + (folder / "components.md").read_text("utf-8")
    )
    assert "script" not in tags


def test_earlier_results_are_kept_unless_asked(tmp_path):
    curve, fit = ls.losem(ACE, DATA, "m", [0]), ls.fit(ACE, DATA)
    curve.save(tmp_path, plots=False)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ls.SettingError, match="overwrite=True"):
        fit.save(tmp_path)
    assert ls.load(tmp_path).analysis == "curve"
    fit.save(tmp_path, overwrite=True, plots=False)
    assert ls.load(tmp_path).analysis == "fit" and (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "moderator.csv").exists()


def test_a_users_own_file_is_not_overwritten(tmp_path):
    (tmp_path / "components.csv").write_text("mine")
    with pytest.raises(ls.SettingError, match=r"already has components\.csv"):
        ls.fit(ACE, DATA).save(tmp_path, plots=False)


@pytest.mark.parametrize("earlier", [False, True])
def test_a_full_disk_leaves_nothing_half_written(earlier, tmp_path, monkeypatch):
    if earlier:
        ls.losem(ACE, DATA, "m", [0]).save(tmp_path / "out", plots=False)
    before, write = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}, Path.write_bytes

    def fail_late(path, content):
        if path.name == "report.html":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fail_late)
    with pytest.raises(ls.SettingError, match="No space"):
        ls.fit(ACE, DATA).save(tmp_path / "out", overwrite=True, plots=False)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_plot_draws_the_table():
    twins = ls.simulate(ACE, {"a": "0.7 + 0.1*m", "c": 0.5, "e": 0.5})
    curve, line = ls.losem(ACE, twins.data, "m"), ls.parametric(ACE, twins.data, "m")
    drawn = {each.get_label(): each.get_ydata() for each in curve.plot(truth=twins.truth).axes[0].lines}
    assert drawn["A"] == pytest.approx(pick(curve, "A")) and "truth" in drawn
    overlaid = {each.get_label(): each.get_ydata() for each in curve.plot(against=line).axes[0].lines}
    assert overlaid["parametric (linear)"] == pytest.approx(pick(line, "A"))


@pytest.mark.parametrize("name", ls.models())
def test_every_model_has_a_diagram(name):
    model = ls.TwinModel(ls.model_file(name))
    texts = {text.get_text().removesuffix("_T1") for text in ls.diagram(model).axes[0].texts}
    assert set(model.traits) <= texts


def test_diagram_with_estimates():
    fit = ls.fit(ACE, DATA)
    texts = {text.get_text() for text in fit.diagram().axes[0].texts}
    assert {f"{pick(fit, 'a')[0]:.3g}", "MZ 1\nDZ 0.5"} <= texts
