import gc

import pytest
from helpers import AUSTRALIAN, REFERENCE
from hypothesis import HealthCheck, settings

import losem_sem as ls

gc.set_threshold(200_000)  # as in the command: the imports leave much to look through
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def australian():
    return ls.example("australian")


@pytest.fixture(scope="session")
def frame(australian):
    return australian.frame.copy()


@pytest.fixture(scope="session")
def in_cm(frame):
    return ls.TwinData(frame.assign(ht1=100 * frame.ht1, ht2=100 * frame.ht2), codes={"DZOS": "DZFM"})


@pytest.fixture(scope="session")
def families():
    return ls.TwinData(REFERENCE / "families.csv", mz="MZ", dz="DZ")


@pytest.fixture(scope="session")
def twin_families(families):
    """The same without the half siblings, as a frame."""
    return families.frame.query("zygosity != 'HS'")


@pytest.fixture(scope="session")
def waves():
    return ls.TwinData(REFERENCE / "waves.csv")


@pytest.fixture(scope="session")
def csv():
    return str(AUSTRALIAN)
