import codecs
import json
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.errors import PrizmError
from prizm.project.config import Config, load_config

CLEAN = '[agent]\nname = "codex"\n[checks]\ntest = "make Test"\n[run]\njobs = 2\n'
KEYS = [(name, key) for name, keys in msgspec.to_builtins(Config()).items() for key in keys]
VALUES = st.recursive(
    st.booleans() | st.integers(-5, 5) | st.text("a/. ", max_size=4), st.lists, max_leaves=3
)


def load(folder, content):
    (folder / "prizm.toml").write_bytes(content)
    return load_config(folder)


def test_a_file_typed_by_hand_on_windows_means_what_a_clean_one_does(tmp_path):
    typed = '\n[Agent]\nName = "Codex"  \n\n[CHECKS]\ntest = "make Test"\n[run]\njobs = "2"'
    config = load(tmp_path, codecs.BOM_UTF8 + typed.replace("\n", "\r\n").encode())

    assert config == load(tmp_path, CLEAN.encode())
    assert (config.agent.name, config.checks.test, config.run.jobs) == ("codex", "make Test", 2)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"[checks]\ntset = 'x'", "unknown key `tset` in `checks`"),
        (b"[agent]\nname = 'clod'", "`clod`, not one of claude"),
        (b"[run]\njobs = 0", "run.jobs"),
        (b"[run]\njobs = 1\nJobs = 2", "letter case"),
        (b"[workspace]\ncopy = ['../key']", "inside the repository"),
        (b"[checks]\ntest = pytest", "line 2"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named(tmp_path, content, named):
    with pytest.raises(PrizmError) as raised:
        load(tmp_path, content)

    assert named in str(raised.value)


@given(st.sampled_from(KEYS), VALUES)
def test_any_value_for_any_key_loads_or_is_refused(tmp_path, key, value):
    with suppress(PrizmError):
        config = load(tmp_path, "[{}]\n{} = {}".format(*key, json.dumps(value)).encode())
        assert msgspec.convert(msgspec.to_builtins(config), Config) == config
