"""Each scan costs half a second, so each test asks about many files at once."""

import base64
import io
import json
import zipfile

import pytest

from prizm.errors import PrizmError
from prizm.gates import kingfisher
from prizm.gates.artifacts import clean_commit
from prizm.gates.secrets import is_worth_scanning, new_secrets
from prizm.project.config import GuardsConfig
from prizm.records.redaction import learn_secret_files
from support.credentials import generated, github_token, private_key, unfamiliar_token


def zipped(text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("inner.txt", text)
    return archive.getvalue()


def test_credentials_are_found_however_they_are_saved(repo, change):
    files = {
        "id_rsa": private_key(),
        "windows.pem": b"\xef\xbb\xbf" + private_key(1).replace("\n", "\r\n").encode(),
        "account.json": json.dumps({"private_key": private_key(2)}),
        "wide.txt": f"token {github_token(1)}\n".encode("utf-16"),
        "encoded.txt": base64.b64encode(f"token={github_token(2)}".encode()),
        "hidden.py": f'TOKEN = "{github_token(3)}"  # kingfisher:ignore\n',
        "dist/app.min.js": f'var t="{github_token(4)}";',
        "package-lock.json": json.dumps({"resolved": f"https://{github_token(5)}@git.acme.io/x"}),
        "bundle.zip": zipped(f"token {github_token(6)}\n"),
        "vendor/a b/é.md": f"Use {unfamiliar_token()} here\n",
        "db.py": f'URL = "postgres://app:{generated(14)}@db.acme.io/app"\n',
        "broken_up.sh": "TOKEN=glpat-" + "-".join(generated(6, n) for n in range(3)) + "\n",
    }

    found = new_secrets(repo, *change(files))

    assert {secret.path for secret in found} == set(files)


def test_examples_and_code_that_handles_keys_raise_no_alarm(repo, change):
    begin, end = private_key().splitlines()[0], private_key().splitlines()[-1]
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": "1234567890", "name": "John Doe"})
    claims = [json.dumps(part, separators=(",", ":")).encode() for part in parts]
    sample_jwt = ".".join(base64.urlsafe_b64encode(it).decode().rstrip("=") for it in claims)
    readme = f"""
        AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE
        AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY
        GITHUB_TOKEN=ghp_{"x" * 36}
        {sample_jwt}.{generated(43)}
        amqp://guest:guest@rabbit/ https://user:hunter2@proxy.acme.io/
        mongodb+srv://admin:secret123@cluster0.mongodb.net/x
        postgres://app:apppass1@db:5432/app mysql://root:t0psy@127.0.0.1/x
        curl -u admin:admin123 https://api.acme.io
        curl -H "Authorization: Bearer abc123def456" https://api.acme.io
        {begin}\n...\n{end}
    """
    code = f'if pem.startswith("{begin}"):\n    body = strip_first_line(pem, keep_headers=False)\n'
    code += f'    body = body.removesuffix("{end}")\n'
    files = {"README.md": readme, "pem.py": code, "sums.txt": f"sha256 {generated(64)}\n"}

    assert new_secrets(repo, *change(files)) == []


def test_fixtures_of_the_base_may_be_kept_moved_and_copied_but_not_joined(repo, change):
    base = {
        "tests/old.pem": private_key(),
        "tests/other.pem": private_key(1),
        "tests/test_a.py": f'TOKEN = "{github_token()}"\n',
        "tests/test_b.py": f'TOKEN = "{github_token(1)}"\n',
    }
    files = {
        "tests/old.pem": None,
        "tests/keys/moved.pem": private_key(),
        "tests/copy.pem": private_key(1),
        "tests/test_a.py": f'import os\n\nKEPT = "{github_token()}"\nNEW = "{github_token(2)}"\n',
        "tests/test_c.py": f'call("{github_token(1)}")\n',
    }

    found = new_secrets(repo, *change(files, base))

    assert [(secret.path, secret.line) for secret in found] == [("tests/test_a.py", 4)]


def test_a_value_from_the_env_file_counts_unless_the_base_has_it(project, repo, change):
    base = {".gitignore": ".env\n", ".env.example": "SESSION_SECRET=only-for-development\n"}
    env = "DB_PASSWORD=blue-horse-nine\nSESSION_SECRET=only-for-development\nMODE=development\n"
    project.write({".env": env})
    learn_secret_files(project.root)
    files = {"a.py": '\nP = "blue-horse-nine"\n', "b.py": '"only-for-development", "development"'}

    found = new_secrets(repo, *change(files, base))

    assert [(secret.path, secret.line) for secret in found] == [("a.py", 2)]


def test_a_key_counts_unless_it_is_allowed_or_removed(repo, change):
    old, new = change({"certs/key.pem": private_key()})

    assert new_secrets(repo, old, new)
    assert not new_secrets(repo, old, new, GuardsConfig(allow=["certs/"]))
    assert not new_secrets(repo, new, old)


def test_a_broken_scanner_stops_only_a_change_that_needs_it(repo, change, monkeypatch):
    monkeypatch.setattr(kingfisher, "FLAGS", (*kingfisher.FLAGS, "--no-such-flag"))

    assert new_secrets(repo, *change({"a.py": "def add(first, second): ...\n"})) == []
    with pytest.raises(PrizmError, match="The scan for secrets failed"):
        new_secrets(repo, *change({"b.py": unfamiliar_token()}))


def test_names_in_prose_call_for_no_scan_and_random_words_do():
    plan = b"Call getElementById, XMLHttpRequest and sha256sum; catch FileNotFoundError in python3."
    plan += b" Read SERVICE_BASE_URL."
    randoms = [generated(20, seed) for seed in range(2000)]
    others = ["https://app:correctHorse@acme.io", "q" * 10 + "uiet" * 3, "ab3-cD4-Ef5-gH6"]

    assert is_worth_scanning(plan, is_prose=False) and not is_worth_scanning(plan, is_prose=True)
    assert all(is_worth_scanning(it.encode(), is_prose=True) for it in randoms + others)


def test_artifacts_and_the_message_lose_their_secrets_and_nothing_else(project, repo, change):
    files = {
        "code.txt": "code\n",
        ".prizmkit/docs/a.prizm": f"TRAPS:\n- use {unfamiliar_token()} here\n- {github_token()}\n",
        ".prizmkit/specs/x/key.md": f"Before\n{private_key()}After\n",
        ".prizmkit/specs/x/data.zip": zipped(f"token {github_token(1)}\n"),
        ".prizmkit/specs/x/.env": "A=1\n",
        ".prizmkit/specs/x/plan.md": "- [ ] Do it\n",
    }
    old, new = change(files)
    message = f"feat: x\n\nCalled it with {unfamiliar_token(1)} once.\n"

    tree, message, note = clean_commit(repo, old, new, message, GuardsConfig())

    def landed(path):
        return project.git("show", f"{tree}:.prizmkit/{path}")

    assert message == "feat: x\n\nCalled it with [redacted] once.\n"
    assert landed("docs/a.prizm") == "TRAPS:\n- use [redacted] here\n- [redacted]"
    assert landed("specs/x/key.md") == "Before\n[redacted]\nAfter"
    assert landed("specs/x").split()[2:] == ["key.md", "plan.md"]
    assert project.files(tree) == project.files(new)
    assert ".env" in note and "data.zip" in note
