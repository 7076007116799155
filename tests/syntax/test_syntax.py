"""The reader: what it accepts, what it refuses, and what semopy alone would misread."""

import random

import numpy as np
import pytest
from helpers import ACE, REFERENCE, pick, twin_data, twins
from pytest import approx

import losem_sem as ls

SOURCES = "\nadditive: A\nshared: C\nunique: E"
DATA = twin_data(1, a=0.7, c=0.5, e=0.5)
FIT = ls.fit(ACE, DATA)


def cells(syntax, **options):
    table = ls.TwinModel(syntax, **options).parameter_table()
    return {f"{row.lhs}{row.op}{row.rhs}": row.value for row in table[table.group == "DZ"].itertuples()}


@pytest.mark.parametrize(
    "syntax",
    [
        "A =~ y; C =~ y; E =~ y",
        "A =~ NA*y; C =~ NA*y; E =~ NA*y",
        "A =~ NA*y + a*y\nC =~ c*y + NA*y\nE =~ e*y",
        "A =~ nan*y; C =~ inf*y; E =~ START*y",
        "A =~ _b1*y; C =~ _c1*y; E =~ I*y",
        "A =~ a*y; C =~ c*y; E =~ e*y; start 0.5: a c\nSTART(0.25) e\nBOUND(0, 5) a\nbound 0 1: c",
        "A =~ start(0)*y; C =~ 0?y; E =~ start(.5)*e*y",
        "A =~ 1e+3*y; A ~~ va*A; C =~ -.5*y; C ~~ vc*C; E =~ y; E ~~ ve*E",
        "A =~ a*y; C =~ c*y; E =~ 1*y; E ~~ ve*E ! a comment",
        "A = ~ label('a')*y; C =~ (c)*y\r\nE =~\n  e*y",
    ],
)
def test_spellings_of_ace(syntax):
    result = ls.fit(ls.TwinModel(syntax + SOURCES), DATA)
    assert result.minus2ll == approx(FIT.minus2ll, abs=1e-5)
    assert pick(result, "C") == approx(pick(FIT, "C"), abs=1e-5)


def test_residual_variance_counts_as_e():
    result = ls.fit(ls.TwinModel("A =~ a*y; C =~ c*y; additive: A; shared: C"), DATA)
    assert pick(result, "E") == approx(pick(FIT, "E"), abs=1e-6)


def test_builder_adds_what_each_group_shares():
    found = cells("A =~ y; D =~ y; E =~ y; additive: A; dominant: D; unique: E")
    assert (found["A_T1~~A_T2"], found["D_T1~~D_T2"], found["y_T1~~y_T1"]) == ("0.5", "0.25", "0")
    assert "E_T1~~E_T2" not in found


def test_repeated_terms_merge():
    found = cells("F =~ a*y1 + a*y2; G =~ 1*y3 + b*y3 + b*y4; y1~-1*x", groups=["MZ", "DZ"])
    assert [found[cell] for cell in ("F=~y1", "F=~y2", "G=~y4", "y1~x")] == ["1", "1", "1", "-1"]


def test_equal_refers_to_another_cell():
    found = cells('F =~ y1 + y2 + equal("F=~y2")*y3', groups=["DZ"])
    assert found["F=~y2"] == found["F=~y3"] != "1"


def test_vectors_can_repeat():
    found = cells("F =~ rep(2, 2)*y1 + start(.5, .7)*y2 + c(rep(1, 1), 3)*y3", groups=["MZ", "DZ"])
    assert (found["F=~y1"], found["F=~y3"]) == ("2", "3")


def test_bounds_hold():
    result = ls.fit(ls.TwinModel("A =~ a*y; C =~ c*y; E =~ e*y; c < 0.2; c > 0; a > 0.1" + SOURCES), DATA)
    assert pick(result, "c") == approx(0.2)


def test_linear_equalities_are_exact():
    result = ls.fit(ls.TwinModel("A =~ a*y; C =~ c*y; E =~ e*y; gap := a - c; gap == 0.25; 2*e == a" + SOURCES), DATA)
    a, c, e = (pick(result, label)[0] for label in "ace")
    assert (a - c, 2 * e - a, result.statistics["parameters"]) == approx((0.25, 0, 2), abs=1e-12)


def test_definitions_have_delta_method_errors():
    syntax = "A =~ a*y; C =~ c*y; E =~ e*y; h2 := a^2/v; v := a**2 + c*c + exp(2*log(e)); root := abs(-sqrt(h2))"
    result = ls.fit(ls.TwinModel(syntax + SOURCES), DATA)
    for column in ("estimate", "se", "lower", "upper"):
        assert pick(result, "h2", column) == approx(pick(FIT, "A_share", column), rel=1e-3)
    assert pick(result, "root", "se") == approx(pick(FIT, "A_share", "se") / 2 / np.sqrt(pick(FIT, "A_share")))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y ~ -a*x", "number or one label"),
        ("y ~ z-x", "joined by +"),
        ("y ~ 0.5*a*x", "number times a label"),
        ("A ~~ 0.1*C + r*C + 0.2*C", "given twice"),
        ("A ~~ r*C", "Different sources"),
        ("y | t1", "ordinal"),
        ("F <~ y", "Composites"),
        ("CONSTRAINT(a = __import__)", "a == b"),
        ("h := __import__('os')", "not a supported function"),
        ("h := a / 0", "finite"),
        ("h := aa^2", "Did you mean 'a'"),
        ("h := g; g := h", "itself"),
        ("a == 1; a == 2", "contradicts"),
        ("F =~ c(1, 2)*y", "groups"),
        ("F =~ y", "additive: F"),
        ("aditive: A", "Did you mean 'additive'"),
        ("additive: Z", "not a factor"),
        ("y = x", "no operator"),
        ("y ~ x @ z", "no meaning"),
        ("y ~ y", "cause itself"),
        ("group: MZ", "Blocks"),
        ("h := " + "(" * 500 + "a" + ")" * 500, "nested"),
    ],
)
def test_errors_give_the_place_and_the_remedy(line, message):
    with pytest.raises(ls.ModelError, match=r"Line 2, column \d+") as caught:
        ls.TwinModel(f"A =~ a*y; C =~ c*y; E =~ e*y\n{line}{SOURCES}")
    assert message in str(caught.value)


def test_unidentified_model_names_its_parameters():
    model = ls.TwinModel("A =~ a*y; C =~ c*y; D =~ d*y; E =~ e*y; dominant: D" + SOURCES)
    with pytest.raises(ls.ModelError, match=r"not identified.* a, c, d\."):
        ls.fit(model, DATA)


def test_collinear_covariates_are_named():
    frame = twins(1)
    with pytest.raises(ls.ModelError, match="y~m, y~twice"):
        ls.fit(ls.model("ace", "y", covariates=["m", "twice"]), ls.TwinData(frame.assign(twice=2 * frame.m)))


@pytest.mark.parametrize(
    "name", ["A", "a", "m", "1", "NA", "y1", "body mass", "größe", "a`b", "x ~ z", "<script>", "é"]
)
def test_any_trait_name_stays_a_name(name):
    frame = twins(1, a=0.7, c=0.5, e=0.5).drop(columns="m").rename(columns={"y1": f"{name}_T1", "y2": f"{name}_T2"})
    model = ls.model("ace", name)
    assert ls.TwinModel(model.syntax).traits == [name]
    assert ls.fit(model, ls.TwinData(frame)).minus2ll == approx(FIT.minus2ll)


def test_every_library_file_is_a_model():
    assert len(ls.models()) == 22
    for name in ls.models():
        assert ls.TwinModel(ls.model_file(name)).traits[0].startswith("y")


@pytest.mark.parametrize(
    "build",
    [
        lambda: ls.TwinModel("y ~ x\n" * 20_000),
        lambda: ls.TwinModel("F =~ " + " + ".join(f"y{i}" for i in range(5000)), groups=["MZ"]),
        lambda: ls.TwinModel("\n".join(f"F{i} =~ y{i}" for i in range(190)), groups=[*range(50)]),
        lambda: ls.model("cholesky", *[f"y{i}" for i in range(13)]),
    ],
)
def test_oversized_models_are_refused(build):
    with pytest.raises(ls.ModelError, match="limit"):
        build()


def test_fuzzed_syntax_gives_a_model_or_a_clear_error(tmp_path):
    """Edits of real scripts are read and, where they are models of `y`, fitted. A hang would stop the run."""
    seeds = [ls.model_file(name) for name in ls.models()] + [
        path.read_text() for path in sorted(REFERENCE.glob("lavaan/*"))
    ]
    pieces = [
        *"~=*+-()^/,;:#!`'\"\n\0 .<>|?",
        ":=",
        "==",
        "NA",
        "c(",
        "0",
        "1e999",
        "y",
        "A",
        "a",
        "start(",
        "\u0301",
        "ordinal: y",
    ]
    pieces.append(f"__import__('pathlib').Path(r'{tmp_path}/ran').touch()")
    chance, data, outcomes = random.Random(7), twin_data(2, pairs=120), {"model": 0, "error": 0}
    for _ in range(1200):
        text = "\n".join(line.partition("#")[0] for line in chance.choice(seeds).splitlines())
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(text))
            text = text[:place] + chance.choice(pieces) * chance.randint(0, 2) + text[place + chance.randint(0, 3) :]
        try:
            model = ls.TwinModel(text, groups=["MZ", "DZ"] if "additive" not in text else None)
            if model.traits == ["y"]:
                ls.fit(model, data, intervals="wald").summary()
            outcomes["model"] += 1
        except ls.LosemError:
            outcomes["error"] += 1
    assert min(outcomes.values()) > 100
    assert not (tmp_path / "ran").exists()
