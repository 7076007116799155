"""Plans, workers and resuming."""

import os
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest
from helpers import pick
from pytest import approx
from scipy.stats import false_discovery_control

import losem_sem as ls
from losem_sem.support.workers import run_jobs

PLAN = """
traits = ["ht", "wt", "bmi"]
moderators = ["age"]
models = ["ace", "ae"]
analyses = ["fit", "curve"]
seed = 3
plots = false

[data]
file = "twins.csv"

[curve]
target_count = 9
permutations = 199
"""


@pytest.fixture
def plan(tmp_path, frame):
    frame.to_csv(tmp_path / "twins.csv", index=False)
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


@pytest.fixture(scope="module")
def expected(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("expected")
    frame.to_csv(folder / "twins.csv", index=False)
    (folder / "plan.toml").write_text(PLAN)
    return ls.run_batch(folder / "plan.toml", folder / "out")


def same_numbers(result, expected):
    for name in ("components", "parameters", "permutation_test", "job_statistics"):
        pd.testing.assert_frame_equal(result.tables[name], expected.tables[name], check_exact=True)


def test_stacked_tables_hold_each_jobs_own(expected, australian):
    curve = ls.losem(ls.model("ae", "wt"), australian, "age", target_count=9)
    rows = "trait == 'wt' and model == 'ae' and analysis == 'curve'"
    assert pick(expected.components.query(rows), "A") == approx(pick(curve, "A"))
    assert expected.permutation_test.query(rows).p_value.tolist() == curve.permutation_test(199, 3).p_value.tolist()
    family = expected.permutation_test.query("quantity == 'E' and model == 'ace'")
    assert len(family) == 3 and family.q_value.to_numpy() == approx(false_discovery_control(family.p_value))
    assert len(ls.load(expected.folder).components) == len(expected.components)


def test_two_workers(plan, expected):
    same_numbers(ls.run_batch(plan, plan.parent / "out", workers=2), expected)


def test_dask_cluster(plan, expected):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        same_numbers(ls.run_batch(plan, plan.parent / "out", scheduler=cluster.scheduler_address), expected)


def test_killed_run_resumes(plan, expected):
    out = plan.parent / "out"
    process = subprocess.Popen([sys.executable, "-m", "losem_sem", "batch", plan, "--out", out])
    while len(list(out.glob("jobs/[!.]*/run.json"))) < 3 and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    finished = {path: path.stat().st_mtime_ns for path in out.glob("jobs/[!.]*/run.json")}
    result = ls.run_batch(plan, out)
    assert 3 <= result.statistics["reused"] == len(finished) < 12
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    same_numbers(result, expected)


def test_only_what_changed_is_refitted(plan, frame):
    def refitted():
        jobs = ls.run_batch(plan, plan.parent / "out").jobs
        return sorted(name.rpartition("-")[0] for name in jobs.job[jobs.status == "fitted"])

    plan.write_text(PLAN.replace('"ace", ', ""))
    assert len(refitted()) == 6 and refitted() == []
    frame.assign(wt2=frame.wt2.mask(frame.index == 9, 61)).to_csv(plan.parent / "twins.csv", index=False)
    assert refitted() == ["wt-ae-fit", "wt-age-ae-curve"]
    plan.write_text(plan.read_text().replace("199", "9"))
    assert refitted() == ["bmi-age-ae-curve", "ht-age-ae-curve", "wt-age-ae-curve"]


def test_a_failed_job_stops_nothing_and_sets_the_status(plan, frame):
    frame.assign(ht1=1, ht2=1).rename(columns={"wt1": "../x_1", "wt2": "../x_2"}).to_csv(
        plan.parent / "twins.csv", index=False
    )
    plan.write_text(
        'out = "out"' + PLAN.replace('"wt"', '"../x"').replace(', "curve"', ', "check"').partition("[curve]")[0]
    )
    done = subprocess.run([sys.executable, "-m", "losem_sem", "batch", plan], capture_output=True, text=True)
    assert done.returncode == 1 and "'ht' is constant" in done.stdout
    assert set(ls.load(plan.parent / "out").components.trait) == {"../x", "bmi"}
    assert sorted(path.name for path in plan.parent.iterdir()) == ["out", "plan.toml", "twins.csv"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"bmi"]', '"bmj"]', "Did you mean 'bmi'"),
        ("permutations", "permutation", "Did you mean 'permutations'"),
        ("199", "1000000", "limit"),
        ('"ae"]', '"aee"]', "no model 'aee'"),
        ("target_count = 9", 'method = "loess"', "Unknown method"),
        ("target_count = 9", 'bandwidth = "wide"', "bandwidth"),
        ("target_count = 9", "targets = [5]", "within the data"),
        ("target_count = 9", "contrasts = [25, 55]", "two targets"),
        ('["age"]', '["cohort"]', "not numeric"),
        (', "curve"]', "]", "does not list it"),
        ("seed = 3", "seed = three", "not valid TOML"),
        ('moderators = ["age"]', "", "moderators"),
    ],
)
def test_plan_is_checked_before_anything_is_fitted(old, new, message, plan):
    plan.write_text(PLAN.replace(old, new))
    with pytest.raises(ls.LosemError, match=message):
        ls.run_batch(plan, plan.parent / "out")
    assert not (plan.parent / "out").exists()


def test_model_files_beside_library_models(plan):
    (plan.parent / "mine.txt").write_text(ls.model_file("ae"))
    plan.write_text(PLAN.replace('"ace"', '"mine.txt"').replace('"ht", "wt", ', ""))
    table = ls.run_batch(plan, plan.parent / "out").components
    assert table.query("model == 'mine.txt'").estimate.tolist() == table.query("model == 'ae'").estimate.tolist()


def test_python_form_with_plots_and_several_kinds_of_analysis(australian, tmp_path):
    plan = {
        "data": australian,
        "traits": [["ht", "wt"]],
        "moderators": ["age"],
        "analyses": ["categorical", "parametric"],
    }
    result = ls.run_batch(plan | {"categorical": {"cuts": [30]}, "parametric": {"targets": [30]}}, tmp_path / "out")
    assert set(result.components.category.dropna()) == {"below 30", "30 and up"} and result.failed == 0
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("data:image/png") == 2


def quick(frame, out, **more):
    plan = {"data": ls.TwinData(frame), "traits": ["ht", "bmi"], "analyses": ["fit"], "plots": False}
    return ls.run_batch(plan | more, out)


@pytest.mark.parametrize("name", ["report.html", "components.csv", "components.md", "parameters.csv", "run.json"])
@pytest.mark.parametrize("earlier", ["nothing", "a folder of jobs"])
def test_a_users_own_file_is_never_replaced(name, earlier, frame, tmp_path):
    if earlier != "nothing":
        (tmp_path / "jobs").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(ls.SettingError, match=name):
        quick(frame, tmp_path, formats=["markdown"])
    assert (tmp_path / name).read_text() == "mine"


def test_a_file_added_after_the_first_run_is_the_users(frame, tmp_path):
    job = tmp_path / "jobs" / quick(frame, tmp_path).jobs.job[0]
    for folder in (tmp_path, job):
        (folder / "components.md").write_text("mine")
    with pytest.raises(ls.SettingError, match=r"components\.md"):
        quick(frame, tmp_path, formats=["markdown"])
    assert {(folder / "components.md").read_text() for folder in (tmp_path, job)} == {"mine"}


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("components.csv", lambda path: path.write_text("".join(path.read_text().splitlines(True)[:3]))),
        ("components.csv", lambda path: path.write_text("")),
        ("components.csv", lambda path: path.unlink()),
        ("run.json", lambda path: path.write_text("")),
        ("run.json", lambda path: path.unlink()),
    ],
)
def test_a_damaged_job_is_refitted(name, damage, frame, tmp_path):
    first = quick(frame, tmp_path)
    damage((job := tmp_path / "jobs" / first.jobs.job[0]) / name)
    with pytest.raises(ls.DataError):
        ls.load(job)
    second = quick(frame, tmp_path)
    assert second.jobs.status.tolist() == ["fitted", "reused"]
    pd.testing.assert_frame_equal(second.components, first.components)


def test_an_edited_report_is_the_users(frame, tmp_path):
    (quick(frame, tmp_path).folder / "report.html").write_text("mine")
    with pytest.raises(ls.SettingError, match=r"report\.html"):
        quick(frame, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_damaged_job_that_now_fails_is_set_aside(frame, tmp_path):
    ((job := tmp_path / "jobs" / quick(frame, tmp_path).jobs.job[0]) / "run.json").write_text("")
    assert quick(frame.assign(ht1=1, ht2=1), tmp_path).failed == 1 and not job.exists()


def test_a_job_that_now_fails_leaves_no_results(frame, tmp_path):
    job = tmp_path / "jobs" / quick(frame, tmp_path).jobs.job[0]
    (job / "notes.txt").write_text("mine")
    assert quick(frame.assign(ht1=1, ht2=1), tmp_path).failed == 1
    assert [path.name for path in job.iterdir()] == ["notes.txt"]


def test_jobs_wait_for_the_workers_of_an_empty_cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        threading.Timer(1, cluster.scale, [1]).start()
        places = dict(run_jobs(os.getpid, [()] * 30, scheduler=cluster.scheduler_address))
    assert sorted(places) == list(range(30)) and os.getpid() not in places.values()
