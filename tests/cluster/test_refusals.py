"""What keeps a cluster from starting, and what one machine does without it."""

import sys

from support.temporal import Background
from support.temporal_tls import behind_mutual_tls


def with_prelude(code):
    return (sys.executable, "-c", f"{code}\nfrom prizm.cli.main import main; main()")


def test_bad_set_ups_are_refused_before_anything_starts(cluster, project, server):
    def refusal(*command, address=server.address, **env):
        return project.prizm(*command, "--cluster", address, exits=2, env=env).stderr

    project.list_features({})
    # It reaches the test's own server, and is no loopback address.
    outside = f"0.0.0.0:{server.port}"
    a_key = {"TEMPORAL_API_KEY": "unchecked", "TEMPORAL_TLS": "false"}

    assert "no API key or client certificate" in refusal("worker", address=outside)
    assert "answers without any credentials" in refusal("feature", "run", address=outside, **a_key)
    assert "HOST:PORT" in refusal("worker", address="http://localhost")
    assert "cannot be a worker's name" in refusal("worker", "--name", "a b")
    assert "Cannot use the Temporal server" in refusal("worker", TEMPORAL_NAMESPACE="absent")
    assert "branch mode" in refusal("feature", "run", USE_WORKTREE="0")
    project.configure(cluster={"remote": "nowhere", "allow_unauthenticated": True})
    assert "`git push` failed for `nowhere`" in refusal("worker", address=outside)
    project.configure(cluster={"remote": None})
    assert "under [cluster]" in refusal("feature", "run")
    assert [it["status"] for it in project.statuses()] == ["pending"]


def test_a_server_that_asks_for_a_certificate_need_not_be_on_loopback(cluster, server, tmp_path):
    machine = cluster.machine("w1")
    with behind_mutual_tls(server, tmp_path) as (port, credentials):
        machine.address = f"0.0.0.0:{port}"
        machine.env |= credentials
        machine.work().worker.says("is ready for work")
        machine.worker.interrupt(exits=0)


def test_a_worker_of_another_version_gets_no_work(cluster, project):
    project.list_features({})
    newer = cluster.machine("newer")
    newer.work(program=with_prelude("from prizm.lifecycle import events; events.FORMAT = 99"))
    newer.worker.says("is ready for work")
    assert "a clone of its own" in Background(newer, "worker", "--cluster", newer.address).ends(2)

    said = cluster.coordinate().ends(exits=2)
    assert "No worker can take this run's work: newer runs Prizm" in said
    assert "journal format 99" in said

    cluster.workers(1)
    assert "A worker is refused: newer" in cluster.coordinate("--quick").ends()
    assert project.status("F-001")["worker"] == "w1"
    newer.worker.says("A run refuses this worker")


def test_one_machine_needs_no_temporal(project):
    program = with_prelude("import sys; sys.modules['temporalio'] = None")
    project.list_features({})

    asked = project.call([*program, "feature", "run", "--cluster", "localhost:7233"])
    assert (asked.returncode, "`cluster` extra" in asked.stderr) == (2, True)
    assert project.call([*program, "--help"]).returncode == 0
    assert project.call([*program, "feature", "run", "--quick"]).returncode == 0
    assert project.landed() == ["F-001"]
