import re

import pytest
from hypothesis import HealthCheck, settings

from support.isolation import isolated_environment, system_programs
from support.project import Project
from support.sample_service import port  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Four CLIs take seconds to start. Every run has them work and review, and no more."""
    for item in items:
        is_slow = re.search(r"(\[|/test_)(codebuddy|gemini|opencode|pi)(\]|\.py)", item.nodeid)
        if is_slow and not re.search(r"test_conformance.py::test_a_(worker|reviewer)", item.nodeid):
            item.add_marker("extended")


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return system_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def env(tmp_path, programs):
    return isolated_environment(tmp_path / "home", programs)


@pytest.fixture
def project(tmp_path, env):
    made = Project(tmp_path, env)
    yield made
    made.close()
