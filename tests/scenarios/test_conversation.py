import pytest

from support.conversation import Conversation
from support.project import CLEAN_PATH, answers, fails, finding, runs, wait_until, writes

LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.fixture
def chat(project):
    return Conversation(project)


def test_a_conversation_takes_a_task_to_a_commit_that_waits_for_approval(project, chat):
    suites = project.tmp / "suites"
    project.check_with(f"(test -e T-001.txt && echo change || echo base) >> '{suites}'")
    chat.start()

    waiting = chat.until()

    assert (waiting["status"], waiting["result"]) == ("blocked", "COMMIT_BLOCKED")
    assert "T-001.txt" in waiting["preview"] and project.landed() == []
    assert chat.next()["result"] == "COMMIT_BLOCKED"
    assert "`prizm next T-001`" in project.prizm("approve", "T-001").stdout
    done = chat.next()
    assert (done["status"], done["commit"]) == ("completed", project.git("rev-parse", "HEAD"))
    assert done["independently_checked"] is True
    assert project.agent.steps() == CLEAN_PATH
    assert suites.read_text().split() == ["change", "base"]
    assert "conversation" in project.git("log", "-1", "--format=%B")
    assert (project.git("status", "--porcelain"), project.git("branch")) == ("", "* main")
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_earlier_edits_stay_out_of_the_review_and_the_commit(project, chat):
    project.commit({"shared.txt": LINES, "staged.txt": "old\n"})
    project.write({"staged.txt": "my staged\n", "shared.txt": "my top\n" + LINES})
    project.git("add", "--all")
    project.write({"staged.txt": "my unstaged\n", "notes.txt": "my notes\n"})
    project.git("init", "--quiet", "my-clone")
    before = project.git("status", "--porcelain")
    project.agent.script(implement=runs("echo theirs >> shared.txt; rm app.txt"))
    chat.start()

    chat.finish()

    assert "my " not in project.agent.requests("independent_review")[-1]["input"]["payload"]["diff"]
    assert project.git("show", "HEAD:shared.txt") == LINES + "theirs"
    assert project.files() == ["prizm.toml", "shared.txt", "staged.txt"]
    assert project.git("status", "--porcelain") == before
    assert project.git("show", ":shared.txt") == f"my top\n{LINES}theirs"
    assert project.git("show", ":staged.txt") == "my staged"
    assert project.read("staged.txt") == "my unstaged\n"


def test_the_checks_run_without_the_users_uncommitted_files(project, chat):
    project.check_with("test ! -e T-001.txt || test -e helper.txt")
    project.write({"helper.txt": "mine\n"})
    chat.start("--quick")

    assert chat.until("repair")["input"]["cause"] == "checks"


def test_edits_on_the_users_own_lines_are_refused_until_those_are_included(project, chat):
    project.write({"app.txt": "mine\ntwo\nthree\n"})
    project.agent.script(implement=writes("app.txt", "ours\ntwo\nthree\n"))
    chat.start("--quick")
    request = chat.next()
    answer = chat.work(request)

    assert "app.txt" in chat.submit(request, answer, exits=2).stderr
    assert chat.next("--include", "app.txt") == request
    chat.submit(request, answer)
    chat.finish()
    assert project.git("show", "HEAD:app.txt") == "ours\ntwo\nthree"


def test_no_stage_is_skipped_and_no_turn_replayed(project, chat):
    chat.start()
    plan = chat.next()
    journal = project.root / ".git/prizm/tasks/T-001/journal.jsonl"
    before = journal.read_bytes()

    assert "spec.md" in chat.submit(plan, {"summary": "no files"}, exits=2).stderr
    answer = chat.work(plan)
    chat.submit(plan, {"findings": []}, exits=2)
    chat.submit({"turn": plan["turn"] + 1}, answer, exits=2)
    project.prizm("submit", "--turn", "1", stdin="done!", exits=2)
    project.prizm("approve", "T-001", exits=2)
    project.write({"early.txt": "code\n"})
    assert "early.txt" in chat.submit(plan, answer, exits=2).stderr
    assert journal.read_bytes() == before
    assert project.status()["status"] == "running"

    assert chat.next("--exclude", "early.txt") == plan
    chat.submit(plan, answer)
    chat.submit(plan, answer, exits=2)
    assert chat.next()["step"] == "plan_review"
    assert project.read("early.txt") == "code\n"


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_approval_covers_only_the_change_that_was_previewed(project, chat, when):
    chat.start("--quick")
    chat.until()

    if when == "after":
        project.prizm("approve", "T-001")
    project.write({"T-001.txt": "edited\n"})
    if when == "before":
        project.prizm("approve", "T-001")

    assert chat.next()["step"] == "code_review"
    assert chat.until()["result"] == "COMMIT_BLOCKED"
    assert project.landed() == []


def test_a_commit_by_the_user_meanwhile_keeps_the_review(project, chat):
    project.write({"app.txt": "mine\n"})
    chat.start("--quick")
    chat.until()
    project.write({"new.txt": "also mine\n"})
    project.git("add", "app.txt", "new.txt")
    project.git("commit", "--quiet", "-m", "Mine")
    project.git("add", "T-001.txt")

    chat.finish()

    assert project.agent.steps() == ["implement", "code_review"]
    assert project.git("diff", "--name-only", "HEAD^", "HEAD", "--", ":!.prizmkit") == "T-001.txt"
    assert project.git("status", "--porcelain") == ""


def test_a_hook_that_reformats_changes_the_tasks_files_and_not_the_users(project, chat):
    project.hook("pre-commit", "echo tidy > T-001.txt; git add T-001.txt")
    project.write({"app.txt": "mine\n"})
    chat.start("--quick")

    chat.finish()

    assert project.git("show", "HEAD:T-001.txt") == "tidy"
    assert project.git("status", "--porcelain") == " M app.txt"


def test_long_checks_go_on_between_calls_and_their_end_is_told(project, chat):
    go, begun = project.tmp / "go", project.tmp / "begun"
    slow = f"echo >> '{begun}'; while [ ! -e '{go}' ]; do sleep 0.05; done; exit 3"
    project.configure(workspace={"setup": slow})
    chat.start("--quick")
    request = chat.until("code_review")
    chat.submit(request, chat.work(request))

    assert chat.poll("--wait", "0.1")["status"] == "running"
    wait_until(begun.exists)
    assert chat.poll("--wait", "0.1")["status"] == "running"
    go.touch()
    wait_until(lambda: not project.living_processes())
    suites = begun.read_text()

    assert chat.poll()["result"] == "TEST_BLOCKED"
    assert begun.read_text() == suites


@pytest.mark.parametrize(
    ("model", "script", "reason"),
    [
        (None, {}, "did not report its model"),
        ("scripted", {"independent_review": [fails("auth")] * 2}, "could not be created"),
    ],
)
def test_without_a_matching_reviewer_the_review_is_downgraded(project, chat, model, script, reason):
    project.agent.script(**script)
    chat.start(model=model)

    assert reason in chat.until()["downgrade_reason"]


def test_a_conversation_needs_no_agent_installed(project, chat):
    project.configure(agent={"name": None, "command": None})
    chat.start()

    assert "No coding agent" in chat.finish()["downgrade_reason"]


def test_a_task_moves_to_a_headless_run_in_mid_turn(project, chat):
    chat.start()
    request = chat.until("implement")
    project.write({"begun.txt": "half\n"})

    project.prizm("resume", "T-001", "--yes")

    assert "Read spec.md and plan.md" in project.agent.prompt_of("implement")
    assert {"begun.txt", "T-001.txt"} <= set(project.files())
    chat.submit(request, {"summary": "late"}, exits=2)


def test_a_headless_task_moves_to_a_conversation_and_then_waits_for_approval(project, chat):
    project.agent.script(implement=answers(question="Which colour?"))
    workspace = project.run("--quick", exits=1)["workspace"]
    project.prizm("answer", "T-001", "Blue")

    request = chat.next("T-001")

    assert workspace in request["prompt"] and "Blue" in request["prompt"]
    chat.finish(cwd=workspace)
    assert "T-001.txt" in project.files()


def test_a_fresh_conversation_is_briefed(project, chat):
    chat.start("--quick")
    assert "Do the thing" not in chat.until("code_review")["prompt"]

    request = chat.next("--fresh")

    assert request["step"] == "code_review" and "Do the thing" in request["prompt"]


def test_a_checkout_holds_one_task_at_a_time_and_stays_on_its_branch(project, chat):
    chat.start("--quick")
    request = chat.next()
    answer = chat.work(request)

    assert "T-001" in project.prizm("start", "Another", exits=2).stderr
    project.git("switch", "--quiet", "--create", "other")
    assert "`git switch main`" in chat.submit(request, answer, exits=2).stderr
    project.git("switch", "--quiet", "main")
    project.prizm("reset", "T-001")
    assert "T-002" in project.prizm("start", "Another").stdout
    assert project.read("T-001.txt") == "done\n"


def test_the_plain_request_says_how_to_answer_and_go_on(project, chat):
    chat.start("--quick")

    assert "prizm submit T-001 --turn 1 --next" in project.prizm("next").stdout
    project.write({"made.txt": "done\n"})
    done = project.prizm("submit", "--turn", "1", "--next", stdin='\ufeff{"summary": "s"}\r\n')

    assert "Step: code review" in done.stdout
    comparison = done.stdout.split("`git diff ")[1].split(" -- ")[0].split()
    assert project.git("diff", "--name-only", *comparison, "--", ":!.prizmkit") == "made.txt"


def test_a_change_made_by_hand_is_reviewed_and_repaired_but_not_committed(project):
    assert "no uncommitted change" in project.prizm("review", exits=2).stderr
    project.write({"app.txt": "by hand\n"})
    project.agent.script(code_review=writes("app.txt", "fixed\n", **answers(findings=[finding()])))

    told = project.prizm("review", "Reword the app").stdout

    assert project.agent.steps() == ["code_review", "code_review", "independent_review"]
    assert "off by one" in told and "edited app.txt" in told
    assert (project.read("app.txt"), project.landed(), project.statuses()) == ("fixed\n", [], [])
    assert "by hand" in project.git("log", "-p", "dev/T-001-reword-the-app")


def test_a_review_sends_no_agent_to_remove_the_users_own_file(project):
    project.git("init", "--quiet", "my-clone")
    project.write({"app.txt": "by hand\n"})

    assert "my-clone" in project.prizm("review", exits=1).stdout
    assert project.agent.requests() == []


def test_a_conversation_reviews_a_change_made_by_hand(project, chat):
    project.write({"app.txt": "by hand\n"})
    project.prizm("review", "--here", "--model", "scripted")

    done = chat.until()

    assert (done["status"], done["result"], done["commit"]) == ("completed", "PASS", None)
    assert project.git("branch") == "* main"
    project.prizm("start", "Something else")


def test_the_checks_run_alone_on_uncommitted_files(project):
    project.check_with("grep -q right app.txt || { echo it is wrong; exit 1; }")
    assert "it is wrong" in project.prizm("test", exits=1).stdout

    project.write({"app.txt": "right\n"})

    project.prizm("test")
    assert project.agent.requests() == []


def test_the_agent_adds_the_tests_that_a_module_lacks(project):
    project.agent.script(implement=writes("test_app.txt", "covered\n"))

    told = project.prizm("test", "--add", "app.txt").stdout

    assert "tests that app.txt lacks" in project.agent.prompt_of("implement")
    assert "edited test_app.txt" in told and "Checks:" in told
    assert (project.read("test_app.txt"), project.landed()) == ("covered\n", [])


def test_a_reset_keeps_the_conversations_model(project):
    project.prizm("start", "Do the thing", "--model", "scripted")

    assert "prizm next T-001" in project.prizm("reset", "T-001").stdout
    assert '"scripted"' in project.prizm("next", "T-001", "--json").stdout
