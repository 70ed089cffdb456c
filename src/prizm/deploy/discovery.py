"""Proposes `[deploy]` sections from the project's files and this machine's programs."""

import json
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from prizm.repo.git import ask_git

COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
FILL_IN = ""
# The service inherits the lock on its id, so that `stop` never signals a stale one.
IN_BACKGROUND = "(flock -n 3 || exit 0; setsid sh -c {} & echo $! >service.pid) 3>>service.pid"
STOP_BACKGROUND = "flock -n service.pid true || kill -s TERM -- -$(cat service.pid)"


class Proposal(Struct, frozen=True):
    name: str
    sign: str
    program: str
    keys: dict[str, object]

    def as_toml(self) -> str:
        missing = "" if shutil.which(self.program) else f" `{self.program}` is not installed here."
        lines = [f"# {self.sign}{missing}", f"[deploy.{self.name}]"]
        for key, value in self.keys.items():
            if value != []:
                text = json.dumps(value, ensure_ascii=False)
                lines.append(f"{key} = {text}" + "  # fill in" * (value == FILL_IN))
        return "\n".join(lines)


def propose(checkout: Path) -> list[Proposal]:
    """The SSH target is always among them, and last."""
    slug = re.sub(r"[^a-z0-9]+", "-", checkout.name.lower()).strip("-") or "app"
    return [*_containers(checkout, slug), *_platforms(checkout), *_processes(checkout, slug)]


def _containers(checkout: Path, slug: str) -> Iterator[Proposal]:
    if name := next((name for name in COMPOSE_FILES if (checkout / name).is_file()), None):
        text = _read(checkout / name)
        # Compose names a project, and with it the volumes, after its folder, which is new each
        # time. This is the name that it has in the checkout.
        own_name = re.sub(r"[^a-z0-9_-]", "", checkout.name.lower()).lstrip("_-") or slug
        compose = "docker compose" + f" -p {own_name}" * (not re.search(r"(?m)^name:", text))
        keys = {
            "production": False,
            "copy": _local_files(checkout, ".env"),
            "shared": [f"{path}/" for path in _untracked(checkout, *_mounts(checkout, text))],
            "build": f"{compose} build",
            # Built again, from the cache, because a rollback needs its own release's images.
            "start": f"{compose} up --detach --build --wait --remove-orphans",
            "replaces": True,
            "health": _local_url(r"""(?m)^\s*-\s*["']?(?:[\d.]+:)?(\d+):\d+""", text),
        }
        yield Proposal("compose", f"Found {name}.", "docker", keys)
    elif text := _read(checkout / "Dockerfile"):
        exposed = re.search(r"(?im)^EXPOSE\s+(\d+)", text)
        port, image = exposed[1] if exposed else "8000", f"{slug}:$PRIZM_RELEASE"
        keys = {
            "production": False,
            "build": f"docker build -t {image} .",
            "start": f"docker run --detach --name {slug}-$PRIZM_RELEASE --restart unless-stopped "
            f"-e PRIZM_RELEASE -p 127.0.0.1:{port}:{port} {image}",
            "stop": f"docker stop {slug}-$PRIZM_RELEASE && docker rm {slug}-$PRIZM_RELEASE",
            "health": f"http://127.0.0.1:{port}/",
        }
        yield Proposal("docker", "Found a Dockerfile.", "docker", keys)


def _platforms(checkout: Path) -> Iterator[Proposal]:
    app = re.search(r"""(?m)^app\s*=\s*["']([\w-]+)""", _read(checkout / "fly.toml"))
    platforms: tuple[tuple[str, list[str], str, list[str], str], ...] = (
        ("fly", ["fly.toml"], "fly deploy", [], f"https://{app[1]}.fly.dev/" if app else FILL_IN),
        ("vercel", ["vercel.json", ".vercel"], "vercel deploy --prod", [".vercel"], FILL_IN),
        ("netlify", ["netlify.toml"], "netlify deploy --build --prod", [".netlify/state.json"], ""),
        ("cloudflare", ["wrangler.toml", "wrangler.jsonc"], "wrangler deploy", [], FILL_IN),
    )
    for name, signs, command, links, health in platforms:
        if sign := next((sign for sign in signs if (checkout / sign).exists()), None):
            copy = _local_files(checkout, *links)
            keys = {"copy": copy, "start": command, "replaces": True, "health": health}
            yield Proposal(name, f"Found {sign}.", command.split()[0], keys)
    if re.search(r"(?m)^deploy\s*:(?!=)", _read(checkout / "Makefile")):
        own: dict[str, object] = {"start": "make deploy", "health": FILL_IN}
        yield Proposal("make", "Found a `deploy` target in the Makefile.", "make", own)


def _processes(checkout: Path, slug: str) -> Iterator[Proposal]:
    web = re.search(r"(?m)^web:[ \t]*(\S.*)", _read(checkout / "Procfile"))
    is_node = bool(re.search(r'"start"\s*:', _read(checkout / "package.json")))
    command = web[1].strip() if web else "npm start" if is_node else None
    build, prefix = [], ""
    if is_node:
        install = "npm ci" if (checkout / "package-lock.json").exists() else "npm install"
        build += [install, "npm run build --if-present"]
    if (checkout / "requirements.txt").exists():
        build += ["python3 -m venv .venv", ".venv/bin/pip install -r requirements.txt"]
        prefix = ". .venv/bin/activate; "
    keys: dict[str, object] = {
        "ports": [8000],
        "build": " && ".join(build) or [],
        "start": prefix + IN_BACKGROUND.format(shlex.quote(command)) if command else FILL_IN,
        "stop": STOP_BACKGROUND if command else FILL_IN,
        "health": "http://127.0.0.1:$PORT/",
    }
    settings = _local_files(checkout, ".env")
    if command:
        sign = f"Found `{command}`. It runs in the background until this machine restarts."
        yield Proposal("local", sign, "flock", {"production": False, "copy": settings, **keys})
    sign = "For a Linux server of your own. Only a process manager outlasts a restart there."
    server = {"ssh": FILL_IN, "folder": f"~/{slug}", "shared": settings, **keys}
    yield Proposal("server", sign, "ssh", server)


def _mounts(checkout: Path, compose: str) -> list[str]:
    """Folders that containers write to, which must outlive a release."""
    paths = re.findall(r"""(?m)^\s*(?:-\s*|(?:-\s*)?source:\s*)["']?\./([^:"'\n]+)""", compose)
    return [path.rstrip("/") for path in paths if not (checkout / path).is_file()]


def _local_files(checkout: Path, *names: str) -> list[str]:
    return [name for name in _untracked(checkout, *names) if (checkout / name).exists()]


def _untracked(checkout: Path, *names: str) -> list[str]:
    return [
        name
        for name in dict.fromkeys(names)
        if not ask_git(checkout, "ls-files", "--", f":(literal){name}")
    ]


def _local_url(port_pattern: str, text: str) -> str:
    port = re.search(port_pattern, text)
    return f"http://127.0.0.1:{port[1]}/" if port else FILL_IN


def _read(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
