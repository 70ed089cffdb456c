import pytest

from support.judging import Court, use_environment
from support.toolchains import toolchain_environment


@pytest.fixture
def court(project, monkeypatch):
    env = toolchain_environment(project.env, "jest", "vitest", "go", "cargo")
    use_environment(monkeypatch, env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    return Court(project)
