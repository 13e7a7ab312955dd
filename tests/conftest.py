import os

import pytest
from hypothesis import HealthCheck, settings

from neuralpom.gpu import open_device
from neuralpom.nn.fragment_probe import probed_matrix_path
from neuralpom.nn.paths import PORTABLE

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.setdefault("NEURALPOM_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def require():
    """Skip for want of a tool or driver, except in CI, where that is a failure."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
        return found

    return check


@pytest.fixture(scope="session")
def device():
    return open_device()


@pytest.fixture(params=["portable", "matrix"])
def path(request, device, require):
    if request.param == "portable":
        return PORTABLE
    require(device.adapter.matrix_shape, "a device with cooperative matrices, such as lavapipe 26")
    return probed_matrix_path(device)
