"""`prizm init`, and undoing it."""

import json
import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from prizm.project.config import load_config
from prizm.project.init import edits
from prizm.project.init.hosts import HOSTS
from prizm.project.init.installing import Installation, Removal
from prizm.project.init.skills import STAGES, skills
from support.sample_service import service_files

PRIZMKIT_SKILLS = """
    prizmkit prizmkit-workflow prizmkit-plan prizmkit-implement prizmkit-code-review prizmkit-test
    prizmkit-retrospective prizmkit-committer prizmkit-init prizmkit-prizm-docs prizmkit-deploy
    app-planner feature-planner bug-planner refactor-planner feature-pipeline-launcher
    bugfix-pipeline-launcher refactor-pipeline-launcher feature-workflow bug-fix-workflow
    refactor-workflow recovery-workflow
"""
PLAN_SKILL = ".agents/skills/prizmkit-plan/SKILL.md"


def contents(root):
    paths = (path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts)
    return {str(it.relative_to(root)): it.is_file() and it.read_bytes() for it in paths}


class Folder:
    """Set up without the command line."""

    def __init__(self, tmp_path):
        self.root, self.records = tmp_path / "folder", tmp_path / "records"
        self.root.mkdir()

    def write(self, name, content):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def init(self, *agents):
        installation = Installation(self.root, agents)
        installation.apply(self.records)
        return installation

    def undo(self):
        removal = Removal(self.root, self.records)
        removal.apply()
        return removal


@pytest.fixture
def folder(tmp_path, env, monkeypatch):
    monkeypatch.setenv("PATH", env["PATH"])
    return Folder(tmp_path)


def test_each_of_prizmkits_skills_is_installed_and_the_stages_are_small(folder):
    folder.init("codex")

    installed = {it.parent.name: it for it in folder.root.glob(".agents/skills/*/SKILL.md")}
    assert sorted(installed) == sorted(PRIZMKIT_SKILLS.split())
    for name, path in installed.items():
        header = yaml.safe_load(path.read_text().split("---\n")[1])
        assert header["name"] == name and header["description"]
    assert len(STAGES) == 6
    assert sum(installed[name].stat().st_size for name in STAGES) < 9000


def test_init_detects_repeats_and_is_undone_exactly(project):
    project.git("rm", "--quiet", "prizm.toml")
    project.commit({**service_files("hello"), "CLAUDE.md": "Be brief."})
    before = contents(project.root)

    assert "create prizm.toml" in project.prizm("init", "--dry-run").stdout
    assert contents(project.root) == before
    first = project.prizm("init", "--yes").stdout
    installed = contents(project.root)

    assert "Stack: Python" in first and "Agents installed: none" in first
    assert "unittest" in load_config(project.root).checks.test
    assert project.read("CLAUDE.md").startswith("Be brief.\n<!-- prizm:begin -->")
    assert project.agent.requests() == []
    assert "Nothing to change" in project.prizm("init", "--yes").stdout
    assert contents(project.root) == installed
    project.prizm("init", "--undo")
    assert contents(project.root) == before


def test_a_folder_with_files_gets_a_repository_but_no_commit(project):
    (loose := project.tmp / "loose").mkdir()
    (loose / "notes.txt").write_text("private")

    assert "Commit your files" in project.prizm("init", cwd=loose).stdout

    assert project.git("rev-list", "--all", cwd=loose) == ""
    assert project.git("ls-files", cwd=loose) == ""


def test_the_home_folder_is_refused(project):
    done = project.prizm("init", cwd=project.env["HOME"], exits=2)

    assert "no project" in done.stderr
    assert not (project.tmp / "home/.git").exists()


def test_the_installed_agent_is_chosen(folder, tmp_path, env, monkeypatch):
    folder.write("../bin/codex", "#!/bin/sh\nexit 1\n")
    (tmp_path / "bin/codex").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{env['PATH']}")

    assert folder.init().hosts == ["codex"]

    assert load_config(folder.root).agent.name == "codex"
    assert not (folder.root / ".claude").exists()


def test_the_users_files_come_back_byte_for_byte(folder):
    own_rules = '\ufeff{"permissions":\r\n\t{"ask": ["Bash(prizm run:*)"], "allow": ["Read"]}}'
    folder.write(".claude/settings.json", own_rules)
    (folder.root / ".claude/settings.json").chmod(0o600)
    folder.write("opencode.json", '{"permission": {"bash": "ask"}}')
    folder.write("AGENTS.md", "\ufeff# Ours\r\n")
    (folder.root / "CLAUDE.md").symlink_to("AGENTS.md")
    folder.write("prizm.toml", "[run]\njobs = 2\n")
    folder.write(PLAN_SKILL, "My own way to plan.\n")
    before = contents(folder.root)

    notes = folder.init(*HOSTS).notes

    permissions = json.loads(folder.read(".claude/settings.json"))["permissions"]
    assert permissions["allow"] == ["Read"] and "Bash(prizm approve:*)" in permissions["ask"]
    assert (folder.root / ".claude/settings.json").stat().st_mode & 0o777 == 0o600
    assert json.loads(folder.read("opencode.json"))["permission"]["bash"] == "ask"
    assert (folder.root / "CLAUDE.md").is_symlink()
    assert folder.read("AGENTS.md").count("prizm:begin -->\r\n") == 1
    assert folder.read(PLAN_SKILL) == "My own way to plan.\n"
    assert sum(PLAN_SKILL in note for note in notes) == 1
    folder.undo()
    assert contents(folder.root) == before


def test_undo_keeps_what_was_edited_since(folder):
    folder.init("claude")
    skill = ".claude/skills/prizmkit/SKILL.md"
    for name in ("prizm.toml", "CLAUDE.md", skill):
        folder.write(name, folder.read(name) + "# mine\n")
    settings = json.loads(folder.read(".claude/settings.json"))
    folder.write(".claude/settings.json", json.dumps(settings | {"model": "mine"}))

    assert not folder.init("claude").edits.texts
    notes = folder.undo().notes

    left = {name for name, content in contents(folder.root).items() if content}
    assert left == {"prizm.toml", "CLAUDE.md", skill, ".claude/settings.json"}
    assert folder.read("CLAUDE.md") == "# mine\n"
    assert json.loads(folder.read(".claude/settings.json")) == {"model": "mine"}
    assert len(notes) == 2


def test_another_clone_updates_and_removes_the_skills(folder):
    folder.init("claude", "codex")
    shutil.rmtree(folder.records, ignore_errors=True)
    folder.write(PLAN_SKILL, edits.stamped("---\nname: prizmkit-plan\n---\nAn older text.\n"))
    folder.write("prizm.toml", folder.read("prizm.toml").replace("\n", "\r\n"))

    assert folder.init("codex").edits.names() == [PLAN_SKILL]
    folder.undo()

    assert contents(folder.root) == {}


def test_no_new_instruction_file_hides_the_users(folder):
    folder.write("AGENTS.md", "Ours.\n")

    folder.init("claude")

    assert not (folder.root / "CLAUDE.md").exists()
    assert "prizm:begin" in folder.read("AGENTS.md")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".claude/settings.json", b"{ // a comment\n}"),
        (".claude/settings.json", b'{"permissions": {"ask": "all"}}'),
        ("CLAUDE.md", "Ours.\n".encode("utf-16")),
    ],
)
def test_a_file_that_cannot_be_extended_is_named_and_left(folder, name, content):
    folder.write(name, content)

    (note,) = folder.init("claude").notes

    assert note.startswith(f"{name} is left as it is")
    assert (folder.root / name).read_bytes() == content


def test_nothing_is_written_through_a_link_out_of_the_project(folder, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (folder.root / ".claude").symlink_to(shared)

    assert "links out of the project" in folder.init("claude").notes[0]

    assert contents(shared) == {}


def test_a_prizmkit_project_is_adopted_and_loses_nothing(folder):
    config = {"AI_CLI": "claude-team --fast", "platform": "all", "current_feature": "F-002"}
    folder.write(".prizmkit/config.json", "\ufeff" + json.dumps(config))
    folder.write(".prizm-docs/root.prizm", "PRIZM_VERSION: 1.0\n")
    folder.write(".claude/commands/prizmkit-plan.md", "The earlier command.\n")
    folder.write(PLAN_SKILL, "The earlier skill.\n")
    before = contents(folder.root)

    installation = folder.init()

    agent = load_config(folder.root).agent
    assert (agent.name, agent.command) == ("claude", ["claude-team", "--fast"])
    assert installation.hosts == ["claude", "codebuddy", "codex"]
    assert folder.read(PLAN_SKILL) == edits.stamped(skills()["prizmkit-plan"])
    assert set(before.values()) <= set(contents(folder.root).values())
    folder.undo()
    assert contents(folder.root) == before


@given(st.lists(st.sampled_from(["a", "\n", "\r\n", " ", "<!-- prizm:begin -->"])).map("".join))
def test_the_block_is_added_once_and_removed_exactly(text):
    extended = edits.with_block(text, "Old.")

    assert extended.startswith(text)
    assert edits.with_block(extended, "Old.") == extended
    assert "Old." not in edits.with_block(extended, "New.")
    assert edits.without_block(extended) == text


def test_an_empty_git_folder_further_up_is_no_repository(project):
    (folder := project.tmp / "above/new").mkdir(parents=True)
    (folder.parent / ".git").mkdir()

    project.prizm("init", "--yes", cwd=folder)

    assert (folder / ".git/HEAD").exists()
