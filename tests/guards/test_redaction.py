import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.records import redaction
from prizm.records.redaction import learn_secret_files, redact, redact_fields, redact_logs
from prizm.text import tail
from support.credentials import generated, github_token, private_key

VALUE = generated(39) + "7"
SECRETS = [
    private_key(),
    github_token(),
    f"sk-ant-api03-{VALUE}",
    f"Authorization: Bearer {VALUE}",
    f"postgres://app:{VALUE}@db.acme.io/app",
    f"aws_secret_access_key = {VALUE}",
    f'"apiKey": "{VALUE}"',
]


def leaks(text):
    cores = (VALUE, github_token()[4:], *private_key().splitlines()[1:-2])
    return any(core in text for core in cores)


@given(st.text(max_size=20), st.sampled_from(SECRETS), st.text(max_size=20))
def test_a_secret_goes_wherever_it_stands_and_json_stays_json(before, secret, after):
    text = f"{before}\n{secret}\n{after}"

    assert leaks(text) and not leaks(redact(text))
    assert redact(redact(text)) == redact(text)
    assert not leaks(json.loads(redact(json.dumps({"output": text})))["output"])


def test_a_key_that_was_cut_at_either_end_goes_too():
    assert not leaks(redact(tail(private_key(), 500)))
    assert not leaks(redact(private_key()[:500]))
    assert VALUE[-20:] not in redact(tail(f"{github_token()}{VALUE} failed", 30))


@pytest.mark.parametrize(
    "text",
    [
        "commit 4b825dc642cb6eb9a060e54bf8d69288fbee4904 in task-0123456789-abcdefghijklmnop",
        "token: AsyncActivityIDReference, password = read_password_from_vault2(name)",
        "postgres://postgres:postgres@localhost/app and https://user:${PASSWORD}@acme.io",
        f"ghp_{'x' * 36} AKIAIOSFODNN7EXAMPLE Bearer authentication-scheme",
        "…tests/test_something_rather_long.py::test_it",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_values_are_learned_from_the_environment_and_from_files_as_people_save_them(project, repo):
    os.environ |= {"ACME_API_KEY": "the-agents-key", "AUTH_MODE": "single-sign-on"}
    lines = [
        "DB_PASS=first-value",
        'export Session_Secret = "second value" # why',
        "URL=mysql://app:third-value@db/app",
        f"HOOK=https://acme.io/{VALUE}",
        "MODE=development",
        "CACHE_KEY=/var/lib/app.key",
        "POSTGRES_PASSWORD=postgres",
    ]
    (project.root / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    project.write({"web/keys.json": '{"token": "fourth-value"}', ".env.example": "KEY=fill-me-in"})
    learn_secret_files(project.root, ["web/*.json"])

    hidden = ["the-agents-key", "first-value", "second value", "third-value", "fourth-value"]
    kept = "single-sign-on development /var/lib/app.key postgres fill-me-in"
    assert {redact(value) for value in [*hidden, f"https://acme.io/{VALUE}"]} == {"[redacted]"}
    assert redact(kept) == kept


def test_fields_that_name_things_are_kept():
    token = github_token()
    event = {"paths": [token], "reply": {"session": token, "answer": {"summary": [token]}}}

    assert redact_fields(event) == {
        "paths": [token],
        "reply": {"session": token, "answer": {"summary": ["[redacted]"]}},
    }


def test_a_log_keeps_its_other_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(redaction, "CHUNK_BYTES", 50)
    log = tmp_path / "stdout"
    log.write_bytes(b"\xff started\r\n" * 3 + github_token().encode() + b"\n\xfe")

    redact_logs(tmp_path)

    assert log.read_bytes() == b"\xff started\r\n" * 3 + b"[redacted]\n\xfe"
