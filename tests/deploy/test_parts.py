import tarfile
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prizm.deploy import content
from prizm.deploy.discovery import propose
from prizm.deploy.hosts import Host, host_of
from prizm.deploy.masking import mask
from prizm.deploy.site import Site, StepFailed
from prizm.deploy.state import Release
from prizm.deploy.targets import choose_target
from prizm.errors import PrizmError
from prizm.project.config import DeployTarget, load_config
from prizm.repo.repository import Repository
from support.project import Project

WORKS = '[deploy.app]\nstart = "s"\nhealth = "h"\n'


def target_of(folder, text, name=None):
    (folder / "prizm.toml").write_text(text, encoding="utf-8", newline="")
    return choose_target(load_config(folder), name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "prizm deploy discover"),
        ('[deploy]\nstart = "s"', "under a target's name"),
        (WORKS + WORKS.replace("app", "other"), "name one of app, other"),
        (WORKS.replace("app", "status"), "needs a name"),
        (WORKS.replace("app", '"../up"'), "needs a name"),
        (WORKS + "helth = 1", "unknown key `helth`"),
        ('[deploy.app]\nstart = "s"', "needs `health`"),
        (WORKS + 'ssh = "server"', "needs `folder`"),
        (WORKS + 'ssh = "-oOption"\nfolder = "f"', "ssh"),
        (WORKS + "ports = [1, 2]", "needs `start` and `stop`"),
        (WORKS.replace('"h"', '"http://h:1/"') + 'stop = "s"\nports = [1, 2]', r"needs \$PORT"),
        ('[deploy.app]\nswitch = "s"\nhealth = "http://h/"', "only the old release"),
        (WORKS + 'shared = ["../data"]', "inside the repository"),
        (WORKS + 'shared = ["./"]', "whole repository"),
    ],
)
def test_a_target_that_cannot_work_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(PrizmError, match=cause):
        target_of(tmp_path, text)


def test_a_file_as_windows_saves_it_gives_the_same_target(tmp_path):
    saved = "\ufeff" + WORKS.replace("\n", "\r\n\r\n").replace("deploy.app", "Deploy.App")
    assert target_of(tmp_path, saved, "APP") == target_of(tmp_path, WORKS)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://user:hunter22@db/app",
        'curl -H "Authorization: Bearer hunter22"',
        "vercel deploy --token hunter22",
        "netlify deploy --auth=hunter22",
        "DB_PASSWORD='a hunter22' run",
        '{"apiKey": "hunter22"}',
        "https://host/health?token=hunter22&x=1",
        "TOK\x1b[1mEN=hunter22",
    ],
)
def test_secrets_are_hidden(text):
    masked = mask(text)
    assert "hunter22" not in masked and "[redacted]" in masked


def test_what_is_no_secret_stays_readable():
    plan = 'TOKEN=$FLY_TOKEN deploy --token "$T" --port 8000 /home/me/app http://host:80/a@b'
    assert mask(plan) == plan


@settings(max_examples=40)
@given(st.text("ab \n\t'\"\\$`%!;*~é#0c", min_size=1))
def test_any_folder_name_reaches_the_shell_as_it_is(tmp_path, env, name):
    host = Host(f"/{name}", tmp_path, env)
    assert host.ask('printf %s "$root"; cat', b"!").output == f"/{name}!"


def test_the_archive_is_the_commit_with_its_submodules(project, tmp_path, env):
    library = Project(tmp_path, env, "library")
    project.git("submodule", "add", "--quiet", str(library.root), "lib")
    files = {".gitattributes": "app.txt export-ignore\n", "run": "#!/bin/sh\n", ".prizmkit/a": ""}
    commit = project.commit(files)
    project.git("config", "core.autocrlf", "true")
    edits = {".gitattributes": "* text eol=crlf\n", "app.txt": "edit", "lib/app.txt": "edit"}
    project.write({**edits, ".env": "A=1", "new.txt": ""})
    repo, target = Repository.find(project.root), DeployTarget(copy=[".env"])

    with tarfile.open(content.pack(repo, target, commit, tmp_path / "tmp")) as packed:
        for name in ("app.txt", "lib/app.txt"):
            assert packed.extractfile(name).read() == b"one\ntwo\nthree\n"
        assert (packed.getmember("run").mode, packed.getmember("app.txt").mode) == (0o755, 0o644)
        names = set(packed.getnames())
    assert ".env" in names and not names & {"new.txt", ".git", "lib/.git", ".prizmkit"}
    with pytest.raises(PrizmError, match="replace committed files"):
        content.require_copies(repo, DeployTarget(copy=["app.txt"]), commit)


def test_a_shared_path_behind_a_link_destroys_nothing(tmp_path, env):
    rows = tmp_path / "site/shared/data/rows"
    rows.parent.mkdir(parents=True)
    rows.write_text("precious")
    with tarfile.open(archive := tmp_path / "a.tgz", "w:gz") as packed:
        packed.add(rows, "file")
    site = Site("app", Host(str(tmp_path / "site"), tmp_path, env))
    release = Release("r1-a", "a", "", DeployTarget(shared=["data/", "data/rows"]))
    with pytest.raises(StepFailed) as failure:
        site.unpack(release, archive, lambda: False)
    assert "behind a link" in failure.value.output and rows.read_text() == "precious"


def test_an_environment_in_the_checkout_is_kept_from_the_commands(project, tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", f"{project.root}/.venv")
    monkeypatch.setenv("PATH", f"{project.root}/.venv/bin:{project.env['PATH']}")
    host = host_of(Repository.find(project.root), "app", DeployTarget(), tmp_path)
    assert host.env["PATH"] == project.env["PATH"] and "VIRTUAL_ENV" not in host.env


def test_proposals_follow_the_projects_files(project, tmp_path):
    compose = 'services:\n  web:\n    ports:\n      - "8080:80"\n    volumes:\n'
    compose += "      - ./data:/data\n      - ./app.txt:/app.txt\n"
    project.commit({"compose.yaml": compose, "fly.toml": "\ufeffapp = 'shop'\r\n"})
    project.write({".env": ""})
    text = "\n".join(each.as_toml() for each in propose(project.root))
    assert list(tomllib.loads(text)["deploy"]) == ["compose", "fly", "server"]

    finished = text.partition("# For a Linux")[0]
    compose, fly = (target_of(tmp_path, finished, name)[1] for name in ("compose", "fly"))
    assert (compose.copy, compose.shared) == ([".env"], ["data/"])
    assert compose.health == "http://127.0.0.1:8080/" and "-p repo up" in compose.start
    assert fly.production and fly.health == "https://shop.fly.dev/"
