"""Progress bars: only for long work, only in a terminal, and one at a time."""

import pytest
from helpers import ACE, twin_data

import losem_sem as ls
from losem_sem.support import progress


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")


def test_long_work_shows_its_outermost_bar(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    curve = ls.losem(ACE, twin_data(1), "m", target_count=7)
    shown = capsys.readouterr()
    assert "Fitting" in shown.err and "7/7" in shown.err and not shown.out
    curve.permutation_test(3)
    assert "Permutations" in capsys.readouterr().err
    with progress.progress_bar("Outer", 1, show=False):
        ls.losem(ACE, twin_data(1), "m", target_count=7)
    assert not capsys.readouterr().err


def test_quick_work_shows_none(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 3600)
    ls.losem(ACE, twin_data(1), "m", target_count=7)
    assert not capsys.readouterr().err


def test_a_log_file_gets_none(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    ls.losem(ACE, twin_data(1), "m", target_count=7)
    assert not capsys.readouterr().err
