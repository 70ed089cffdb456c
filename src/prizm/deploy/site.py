"""A target's folder on its host: `releases/`, `current`, `shared/`, `logs/` and `state.json`."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from shlex import quote

import msgspec

from prizm.deploy.hosts import PLUMBING_SECONDS, Host, Result, never
from prizm.deploy.masking import mask
from prizm.deploy.state import Release, State
from prizm.deploy.targets import PORT_VARIABLE, is_url
from prizm.errors import PrizmError
from prizm.project.config import DeployTarget
from prizm.records.redaction import learn_settings
from prizm.text import tail

LOG_BYTES_READ = 64_000
PROBE_SECONDS = 10
LOOPBACK = re.compile(r"https?://(?:localhost|127\.0\.0\.1|\[::1\])(?:[:/]|$)", re.IGNORECASE)
BAD_GATEWAY = "502"
CURL_CANNOT_CONNECT = 7
CURL = (
    f"curl -q --silent --show-error --globoff --max-time {PROBE_SECONDS} "
    '--noproxy "localhost,127.0.0.1,::1,${no_proxy:-$NO_PROXY}" '
    r"--write-out '\nHTTP %{http_code}'"
)


class StepFailed(Exception):
    """`reason` goes into the history, and `output` only to the terminal."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.output = output


class Probe(msgspec.Struct, frozen=True):
    passed: bool
    text: str
    # Something listens there, however it answers.
    port_is_held: bool = False


class Site:
    def __init__(self, name: str, host: Host) -> None:
        self.name = name
        self.host = host

    def read_state(self, needed_for: DeployTarget | None = None) -> State:
        programs = [*self.host.programs] if needed_for else []
        if needed_for and any(is_url(it or "") for it in (needed_for.health, needed_for.verify)):
            programs.append("curl")
        found = self.host.ask(
            f"for name in {' '.join(programs)}; do\n"
            '  command -v $name >/dev/null || { echo "$name is not installed there"; exit 1; }\n'
            "done\n"
            '[ -e "$root/state.json" ] && exec cat "$root/state.json"\n'
            "for name in current releases; do\n"
            '  [ -e "$root/$name" ] && echo "it holds a $name that is not from Prizm" && exit 1\n'
            "done\n"
            "echo {}"
        )
        if found.code != 0:
            raise PrizmError(
                f"{self.host.place} cannot be used: {tail(found.output, 500)}.",
                remedy="put that right, or choose another `folder`.",
            )
        try:
            return msgspec.json.decode(found.output, type=State)
        except msgspec.DecodeError as error:
            raise PrizmError(
                f"state.json in {self.host.place} is damaged: {error}",
                remedy="restore it, or stop the service and choose another `folder`.",
            ) from None

    def write_state(self, state: State) -> None:
        content = msgspec.json.encode(state)
        # Counted, because a connection that breaks looks to `cat` like the end of the file.
        self._must(
            "writing state.json",
            'cd "$root" && umask 077 && cat >state.new && '
            f"[ $(wc -c <state.new) = {len(content)} ] && mv -f state.new state.json",
            content,
        )

    def unpack(self, release: Release, archive: Path, should_stop: Callable[[], bool]) -> None:
        lines = [
            "set -e",
            'mkdir -p "$root/releases" "$root/shared"',
            '(umask 077; mkdir -p "$root/logs")',
            f"mkdir {_folder(release)}",
            f"cd {_folder(release)}",
            "tar -xmozf -",
        ]
        for name in release.target.shared:
            path = PurePosixPath(name)
            link, parent = quote(f"./{path}"), quote(f"./{path.parent}")
            shared = f'"$root/shared"/{quote(str(path))}'
            lines += [
                f'mkdir -p {parent} "$root/shared"/{parent}',
                # Behind a link lies data that is not this release's to replace.
                f'case "$(cd {parent} && pwd -P)/" in "$(pwd -P)"/*) ;; *)',
                f'  echo "shared:" {link} "lies behind a link"; exit 1 ;; esac',
                # What the commit has there seeds it, and never replaces what is there already.
                f"if [ ! -e {shared} ] && [ -e {link} ]; then mv {link} {shared}; fi",
                f"mkdir -p {shared}" if name.endswith("/") else "",
                f"rm -rf {link}",
                f"ln -s {shared} {link}",
            ]
        timeout = release.target.timeout
        done = self.host.run("\n".join(lines), timeout, should_stop, archive)
        _require_success("the upload", done, timeout)

    def mark_built(self, release: Release) -> None:
        """Whatever is written into the release after this is the service's data."""
        self._must("marking the release", f": >{_log(release, 'built')}")

    def perform(self, step: str, release: Release, should_stop: Callable[[], bool] = never) -> None:
        """Run the release's `build`, `start`, `stop` or `switch`, if it has one."""
        if not (command := getattr(release.target, step)):
            return
        # Into a file, because a service in the background keeps its output open for good.
        log = _log(release, step)
        tidy = "" if step == "start" else f"&& rm -f {log}"
        done = self.host.run(
            f"{self._enter(release, with_port=step != 'build')}(umask 077; : >>{log})\n"
            f"sh -c {quote(command)} </dev/null >>{log} 2>&1 {tidy}",
            release.target.timeout,
            should_stop,
        )
        if done.code != 0:
            output = done.output + self.log(release, step)
            raise StepFailed(f"`{step}` {_how_it_ended(done, release.target.timeout)}", output)

    def probe(self, check: str, release: Release) -> Probe:
        if is_url(check):
            url = PORT_VARIABLE.sub(str(release.port), check.strip())
            done = self.host.ask(f"{CURL} --url {quote(url)}")
            status = done.output.rpartition("HTTP ")[2]
            is_direct = bool(LOOPBACK.match(url)) and status != BAD_GATEWAY
            return Probe(
                passed=done.code == 0 and status.startswith("2"),
                text=done.output.removesuffix("\nHTTP 000"),
                port_is_held=is_direct and done.code != CURL_CANNOT_CONNECT,
            )
        timeout = max(PROBE_SECONDS, release.target.health_timeout)
        done = self.host.run(f"{self._enter(release)}sh -c {quote(check)} </dev/null", timeout)
        ending = "" if done.code == 0 else f"\nIt {_how_it_ended(done, timeout)}."
        return Probe(done.code == 0, done.output + ending)

    def point_current_at(self, release: Release | None) -> None:
        if release is None:
            self._must("removing `current`", 'rm -f "$root/current"')
            return
        # A rename, so that `current` is never missing. GNU spells it -T, and BSD -h.
        self._must(
            "switching `current`",
            f'cd "$root" && ln -sfn {quote(f"releases/{release.id}")} current.new && '
            "{ mv -fT current.new current 2>/dev/null || mv -fh current.new current; }",
        )

    def log(self, release: Release, step: str = "start") -> str:
        """The end of a step's output, without secrets. Only that of `start` stays on the host."""
        copied = [quote(f"./{name}") for name in (*release.target.copy, *release.target.shared)]
        settings = (
            f'for name in .env .env.* {" ".join(copied)}; do head -c 100000 "$name"; echo; done'
        )
        found = self.host.ask(f"cd {_folder(release)} && {settings}")
        learn_settings(found.output, in_env_file=True)
        log = _log(release, step)
        tidy = "" if step == "start" else f"; rm -f {log}"
        output = self.host.ask(f"tail -c {LOG_BYTES_READ} {log} 2>/dev/null{tidy}").output
        if len(output.encode()) >= LOG_BYTES_READ:
            # The cut may have gone through a secret, which could then not be recognised.
            output = output.partition("\n")[2]
        return mask(output)

    def remove(self, release: Release) -> bool:
        """False if files that the service wrote into its release are left."""
        folder, built = _folder(release), _log(release, "built")
        disposable = f"! -newer {built} -o -name '*.pyc' -o -name '*.pid'"
        done = self.host.run(
            f"if [ -e {built} ]; then\n"
            f"  find {folder} ! -type d \\( {disposable} \\) -delete\n"
            f"  find {folder} -depth -type d -empty -delete\n"
            f"else rm -rf {folder}; fi\n"
            f"rm -f {_log(release, '')}*\n"
            f"[ ! -e {folder} ]",
            release.target.timeout,
        )
        return done.code == 0

    def _enter(self, release: Release, with_port: bool = True) -> str:
        variables = {
            "PRIZM_TARGET": self.name,
            "PRIZM_RELEASE": release.id,
            "PRIZM_COMMIT": release.commit,
        }
        # A release may later run on the other port, so its build must not depend on one.
        if release.port and with_port:
            variables["PORT"] = str(release.port)
        exports = " ".join(f"{name}={quote(value)}" for name, value in variables.items())
        return f'cd {_folder(release)} || exit\nexport PRIZM_FOLDER="$root" {exports}\n'

    def _must(self, what: str, script: str, stdin: bytes = b"") -> None:
        _require_success(what, self.host.ask(script, stdin), PLUMBING_SECONDS)


def _require_success(what: str, done: Result, timeout: float) -> None:
    if done.code != 0:
        raise StepFailed(f"{what} {_how_it_ended(done, timeout)}", done.output)


def _folder(release: Release) -> str:
    return f'"$root/releases"/{quote(release.id)}'


def _log(release: Release, step: str) -> str:
    return f'"$root/logs"/{quote(f"{release.id}.{step}")}'


def _how_it_ended(done: Result, timeout: float) -> str:
    if done.code is None:
        return f"did not end within {timeout:g} s"
    return f"exited with status {done.code}"
