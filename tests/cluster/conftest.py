import pytest

from support.temporal import Cluster, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    started = Server(tmp_path_factory.mktemp("temporal"))
    yield started
    started.kill()


@pytest.fixture
def cluster(project, server):
    made = Cluster(project, server)
    yield made
    made.close()
