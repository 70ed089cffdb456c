"""The probe itself, with the CLI that starts fastest behind a wrapper that misbehaves on demand."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from prizm.agents import proofs
from support.agent_clis.base import update_json, write
from support.agent_clis.bench import DONE

WRAPPER = """\
import os, subprocess, sys
argv, prompt = sys.argv[1:], sys.stdin.read()
if "-p" in argv:
    print(file=open({launches!r}, "a"))
    {fault}
sys.exit(subprocess.run(["claude", *argv], input=prompt, text=True).returncode)
"""


@pytest.fixture
def cli_name():
    return "claude"


def wrap(bench, fault="pass"):
    """Returns a function that counts the launches."""
    launches, wrapper = bench.folder / "launches", bench.folder / "wrapper.py"
    write(wrapper, WRAPPER.format(launches=str(launches), fault=fault))
    bench.configure(command=[sys.executable, str(wrapper)])
    return lambda: len(launches.read_text())


def test_a_pass_is_probed_once_until_the_configuration_changes(bench):
    launches = wrap(bench)
    turns = [bench.turn("reviewer") for _ in range(3)]

    with ThreadPoolExecutor() as threads:
        results = list(threads.map(bench.agent.prove_reviewer, turns))

    assert all(proof.holds for result in results for proof in result)
    assert (launches(), list(bench.empty.iterdir())) == (2, [])

    update_json(bench.checkout / ".claude/settings.local.json", env={"A_NEW_SWITCH": "1"})
    bench.prove()

    assert launches() == 4


@pytest.mark.parametrize(
    ("fault", "closed"),
    [
        ("argv = [word for word in argv if '--resume' not in word]", {proofs.RESUMES}),
        ("argv += ['--model=haiku']", {proofs.SAME_MODEL}),
        ("prompt = prompt.replace('client_composed', 'x')", {proofs.SEES_ONLY_INPUT}),
        (
            "argv += ['--tools=Bash'] * ('--resume' in str(argv))",
            {proofs.ONE_UNIT, *proofs.WITHOUT_TOOLS, proofs.SEES_ONLY_INPUT},
        ),
        ("sys.exit('unknown flag')", set(proofs.CAPABILITIES)),
    ],
    ids=["forgets", "other model", "expands files", "tool on resume", "crashes"],
)
def test_each_fault_closes_its_capability_and_is_not_remembered(bench, fault, closed):
    wrap(bench, fault)

    assert {proof.capability for proof in bench.prove() if not proof.holds} == closed
    assert list(bench.agent.cache.glob("probes/*.json")) == []


def test_a_tool_that_appears_after_the_gate_opened_shows_in_the_reply(bench):
    wrap(bench, "argv += ['--tools=Read'] * ('The change' in prompt)")

    assert all(proof.holds for proof in bench.prove())
    assert bench.run("reviewer", [DONE], "The change").tools == ["Read"]
