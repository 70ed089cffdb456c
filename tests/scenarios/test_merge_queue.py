import random

from support.project import always, runs, wait_until

KEEP_BOTH = "sed -i.bak '/^[<=>]\\{7\\}/d' app.txt && rm app.txt.bak"


def together(project, count, then):
    """An implement turn that waits until `count` tasks have started from the same base."""
    started = project.tmp / "started"
    started.mkdir(exist_ok=True)
    wait = f"while [ $(ls '{started}' | wc -l) -lt {count} ]; do sleep 0.05; done"
    return runs(f"touch '{started}/{{id}}'; {wait}; {then}")


def assert_each_commit_is_green(project, since, command):
    clone = project.tmp / "clone"
    project.git("clone", "--quiet", str(project.root), str(clone))
    for commit in project.git("rev-list", f"{since}..main").split():
        project.git("checkout", "--quiet", commit, cwd=clone)
        assert project.call(["sh", "-c", command], cwd=clone).returncode == 0, commit


def test_a_conflict_goes_to_a_repair_and_a_new_review(project):
    project.list_features({}, {})
    project.agent.script(
        implement=together(project, 2, "echo {id} >> app.txt"), repair=runs(KEEP_BOTH)
    )

    project.prizm("feature", "run", "--quick")

    first, later = project.landed()
    assert project.read("app.txt").split()[3:] == [first, later]
    assert project.agent.steps(later) == ["implement", "code_review", "repair", "code_review"]
    (repair,) = project.agent.requests("repair")
    assert (repair["input"]["cause"], repair["input"]["paths"]) == ("conflict", ["app.txt"])


def test_of_two_tasks_that_fail_only_together_the_later_goes_back(project):
    command = "test $(ls | grep -c '^claim') -le 1"
    project.check_with(command)
    start = project.git("rev-parse", "HEAD")
    project.list_features({}, {})
    project.agent.script(
        implement=together(project, 2, "touch claim-{id}"), repair=runs("mv claim-{id} share-{id}")
    )

    project.prizm("feature", "run", "--quick")

    (repair,) = project.agent.requests("repair")
    assert repair["task"]["id"] == project.landed()[1]
    assert_each_commit_is_green(project, start, command)


def test_a_conflict_only_in_prizm_docs_keeps_both_and_costs_no_turn(project):
    root = ".prizmkit/prizm-docs/root.prizm"
    project.commit({root: "PROJECT: sample\nRULES:\n- MUST: keep it small\n"})
    project.list_features({}, {})
    project.agent.script(
        implement=together(project, 2, "touch {id}.txt"),
        retrospective=runs(f"echo '- MUST: remember {{id}}' >> {root}"),
    )

    project.prizm("feature", "run")

    assert "remember F-001" in project.read(root) and "remember F-002" in project.read(root)
    assert project.agent.requests("repair") == []


def test_a_commit_by_the_user_during_the_checks_is_checked_with_the_task(project):
    trees, go = project.tmp / "trees", project.tmp / "go"
    wait = f"while [ ! -e '{go}' ]; do sleep 0.05; done"
    project.check_with(f"if [ -e F-001.txt ]; then ls | xargs >> '{trees}'; {wait}; fi")
    project.list_features({})
    runner = project.start("feature", "run", "--quick")
    wait_until(trees.exists)

    project.write({"users.txt": "mine\n"})
    project.git("add", "users.txt")
    project.git("commit", "--quiet", "-m", "Mine")
    go.touch()

    assert runner.wait() == 0
    assert trees.read_text().splitlines()[-1].split() == project.files()
    assert "users.txt" in project.files()
    assert project.agent.steps() == ["implement", "code_review"]


def test_each_workspace_has_its_own_ports_and_temp_folder(project):
    project.list_features({}, {})
    told = 'echo "$PRIZM_PORT_FIRST $PRIZM_PORT_LAST $TMPDIR" > {id}.txt'
    project.agent.script(implement=together(project, 2, told))

    project.prizm("feature", "run", "--quick")

    one, other = (project.read(f"F-00{n}.txt").split() for n in (1, 2))
    assert int(one[1]) < int(other[0]) or int(other[1]) < int(one[0])
    assert one[2] != other[2]


def test_every_commit_is_green_after_a_long_run_of_tasks_that_collide(project):
    """Tasks conflict in one file, and claim numbers that the suite allows only once."""
    count, rng = 50, random.Random(5)
    command = "! grep -q '^<<<' app.txt && test -z \"$(cat claims/* | sort | uniq -d)\""
    project.commit({"claims/base": "base\n"})
    project.check_with(command)
    start = project.git("rev-parse", "HEAD")
    ids = [f"F-{n:03}" for n in range(1, count + 1)]
    tasks, script = [], {}
    for position, name in enumerate(ids):
        tasks.append({"dependencies": rng.sample(ids[:position], int(position % 7 == 6))})
        claim = position // 10 if position % 10 in (1, 2) else name
        edit = "echo {id} >> app.txt" if position % 10 in (4, 5) else ":"
        script[f"{name}:implement"] = runs(f"{edit}; echo {claim} > claims/{name}")
    project.list_features(*tasks)
    project.agent.script(script, repair=always(runs(f"{KEEP_BOTH}; echo {{id}} > claims/{{id}}")))

    project.prizm("feature", "run", "--quick", "--jobs", "8")

    assert sorted(project.landed()) == ids
    assert {it["input"]["cause"] for it in project.agent.requests("repair")} == {
        "conflict",
        "checks",
    }
    assert_each_commit_is_green(project, start, command)
