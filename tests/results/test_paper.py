"""Figures and tables that go into a paper."""

from threading import Event, Thread

import docx
import matplotlib
import matplotlib.image
import numpy as np
import openpyxl
import pytest
from helpers import BMI, pick, run, twins
from matplotlib.figure import Figure
from pytest import approx

import losem_sem as ls
from losem_sem.reporting.style import styled


@pytest.fixture(scope="module")
def curve(australian):
    result = ls.losem(BMI, australian, "age")
    result.bands(), result.permutation_test(19)
    return result


def texts(figure):
    return {text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))}


def test_panels_quantities_labels_and_size(curve, tmp_path):
    labels = {"age": "Age (years)", "A": "Genes"}
    figure = curve.plot(path=tmp_path / "a.png", panels="variance", quantities=["A", "E"], labels=labels, size=(4, 3))
    assert matplotlib.image.imread(tmp_path / "a.png").shape[:2] == (900, 1200)
    assert {"Age (years)", "Genes", "E"} <= texts(figure) and not {"A", "C", "age"} & texts(figure)
    with pytest.raises(ls.SettingError, match="variance"):
        curve.plot(panels="varience")


def test_own_axes_get_the_estimates(curve):
    figure = Figure()
    mine, other = figure.subplots(1, 2)
    assert curve.plot(quantities="E", axes=mine) is figure and not other.lines
    assert any(np.array_equal(line.get_ydata(), pick(curve, "E")) for line in mine.lines)
    with pytest.raises(ls.SettingError, match="panels"):
        curve.plot(axes=other)


def test_bands_have_a_panel_each_shares_fill_theirs_and_permutations_show_the_total(curve):
    assert sum(bool(own.lines) for own in curve.plot("bands", panels="variance").axes) == 4
    top = curve.plot("shares").axes[0].collections[-1].get_paths()[0].vertices[:, 1]
    assert top.max() == approx(1) and top.min() == approx(1 - pick(curve, "E_share").max())
    assert any("total" in text for text in texts(curve.plot("permutations")))


def test_exports_are_compact_and_agree_with_the_full_table(curve, tmp_path):
    folder, first = curve.save(tmp_path, formats=["latex", "word", "excel"], plots=False), curve.components.iloc[0]
    cell = f"{first.estimate:.2f} [{first.lower:.2f}, {first.upper:.2f}]"
    latex = (folder / "components.tex").read_text("utf-8")
    assert cell in latex and latex.count("\n") < 60 < 700 < (folder / "components.csv").read_text("utf-8").count("\n")
    assert cell in {own.text for row in docx.Document(folder / "tables.docx").tables[0].rows for own in row.cells}
    assert cell in {own.value for row in openpyxl.load_workbook(folder / "tables.xlsx")["components"] for own in row}
    assert curve.to_latex(full=True).count("\n") > 700


def test_a_name_is_no_formula_in_excel(tmp_path):
    frame = twins(1, 300).rename(columns={"y1": "=1+1_T1", "y2": "=1+1_T2"})
    folder = ls.fit(ls.model("ace", "=1+1"), ls.TwinData(frame)).save(tmp_path, formats="excel", plots=False)
    cells = [own for sheet in openpyxl.load_workbook(folder / "tables.xlsx") for row in sheet for own in row]
    assert "=1+1" in {own.value for own in cells} and all(own.data_type != "f" for own in cells)


def test_the_command_draws_saved_results_and_keeps_an_earlier_figure(curve, tmp_path):
    line = f"plot {curve.save(tmp_path / 'out', plots=False)} --kind shares --size 3,2 --out {tmp_path / 'a.png'}"
    assert run(line) == 0 and matplotlib.image.imread(tmp_path / "a.png").shape[:2] == (600, 900)
    assert run(line) == 2


def test_a_size_may_be_an_array(curve):
    assert curve.plot(size=np.array([4, 3])).get_size_inches().tolist() == [4, 3]


def test_threads_leave_matplotlibs_settings_alone():
    """The second thread would start inside the first one's style, and restore that when it ends later."""
    before, entered, left = dict(matplotlib.rcParams), Event(), Event()

    def second():
        with styled():
            entered.set()
            left.wait(5)

    with styled():
        (thread := Thread(target=second)).start()
        entered.wait(0.2)
    left.set()
    thread.join()
    assert dict(matplotlib.rcParams) == before
