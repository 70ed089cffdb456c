import pytest

from support.agent_clis import AGENT_CLIS
from support.agent_clis.bench import Bench
from support.mock_model import MockModel


@pytest.fixture
def bench(cli_name, env, tmp_path, monkeypatch):
    """A test module says which CLI by defining the fixture `cli_name`."""
    with MockModel() as mock:
        yield Bench(AGENT_CLIS[cli_name], mock, env, tmp_path, monkeypatch)
