import os
from pathlib import Path

import pytest
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers already fill the cores

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder of real datasets, which the repository may not hold."""
    folder = os.environ.get("NOISYLAB_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real datasets: set NOISYLAB_TEST_DATA")
    return Path(folder).resolve()
