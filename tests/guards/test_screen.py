import pytest

from prizm.gates.screen import holds_of, refusal_of
from prizm.project.config import GuardsConfig

DEFAULTS = GuardsConfig()


def conflict(label="HEAD"):
    return f"{'<' * 7} {label}\nours\n{'=' * 7}\ntheirs\n{'>' * 7} other\n"


def refused(repo, commits, guards=DEFAULTS):
    refusal = refusal_of(repo, *commits, guards, [])
    return sorted(refusal.paths) if refusal else []


def test_debris_is_refused_by_its_outermost_folder(repo, change):
    files = {
        ".env": "A=1\n",
        "web/.ENV.local": "A=1\n",
        "deploy/prod.env": "A=1\n",
        "env/pyvenv.cfg": "home = /usr\n",
        "env/lib/site-packages/a.py": "",
        "web/bower_components/a/node_modules/b.js": "",
        "target/CACHEDIR.TAG": "Signature\n",
        "dump.bin": bytes(10_000_001),
    }

    assert refused(repo, change(files)) == [
        *(".env", "deploy/prod.env", "dump.bin", "env/", "target/"),
        *("web/.ENV.local", "web/bower_components/"),
    ]


def test_a_template_that_is_renamed_to_an_env_file_is_new(repo, change):
    commits = change({".env.example": None, ".env": "A=1\n"}, base={".env.example": "A=1\n"})

    assert refused(repo, commits) == [".env"]


def test_what_the_project_already_commits_and_what_only_looks_alike_passes(repo, change):
    base = {
        ".env.test": "A=1\n",
        "Pods/a.h": "a",
        "big.csv": "x" * 2000,
        "tests/conflict.txt": conflict(),
        "tests/moved.txt": conflict("moved"),
    }
    files = {
        ".env.test": "A=2\n",
        "Pods/b.h": "b",
        "big.csv": "y" * 3000,
        "tests/conflict.txt": f"More\n{conflict()}".replace("\n", "\r\n"),
        "tests/moved.txt": None,
        "tests/data/moved.txt": conflict("moved"),
        **dict.fromkeys([".env.example", ".env.local.sample", ".envrc", "env.py"], "A=\n"),
        "vendor/acme.io/lib/lib.go": "package lib\n",
        "README.rst": "Install\n=======\n\nDetails\n>>>>>>>\n\n>>> 1 + 1\n",
        "docs/git.md": f"A conflict looks like this:\n\n```\n{conflict()}```\n",
        "tests/allowed/.env": "A=1\n",
    }
    guards = GuardsConfig(allow=["tests/allowed"], max_file_mb=0.001)

    assert refused(repo, change(files, base), guards) == []


def test_new_conflict_markers_are_refused(repo, change):
    files = {
        "a.py": conflict(),
        "crlf.py": conflict().replace("\n", "\r\n"),
        "fenced.md": f"```\n{conflict('0' * 40)}```\n",
        "fixture.txt": conflict() * 2,
        "half.py": conflict().partition("\n")[2],
        "prose.md": f"```\ncode\n```\n{conflict()}```\ncode\n```\n",
    }

    assert refused(repo, change(files, base={"fixture.txt": conflict()})) == list(files)


@pytest.mark.parametrize(
    ("files", "held"),
    [
        ({"prizm.toml": None}, "prizm.toml"),
        ({".github/workflows/ci.yml": None, "old/ci.yml": "on: push\n"}, "workflows/ci.yml"),
        ({".gitlab-ci.yml": "a"}, ".gitlab-ci.yml"),
        ({"ci/Jenkinsfile": "a"}, "ci/Jenkinsfile"),
        ({".claude/settings.json": "{}"}, ".claude/settings.json"),
        ({"db/migrations/1.sql": "a"}, "db/migrations/1.sql"),
        ({"examples/prizm.toml": "", ".github/CONTRIBUTING.md": "", "jenkinsfile.py": ""}, None),
    ],
)
def test_configuration_and_ci_are_held_for_a_person(repo, change, files, held):
    commits = change(files, base={".github/workflows/ci.yml": "on: push\n"})

    holds = holds_of(repo, *commits, GuardsConfig(protect=["db/migrations/"]))

    assert [held in hold.reason for hold in holds] == ([True] if held else [])
