"""A real OpenSSH server on loopback, with its own keys, configuration and home folder."""

import getpass
import os
import shutil
import subprocess

from support.isolation import TOOLS
from support.project import wait_until
from support.sample_service import free_port

# As root, sshd wants an account and a folder for privilege separation. It gets them in a mount
# namespace of its own, so that the machine stays as it is.
AS_ROOT = (
    'mount --bind "$0" /etc/passwd && mount -t tmpfs tmpfs /var && mount -t tmpfs tmpfs /run '
    '&& mkdir /var/empty /run/sshd && exec "$@"'
)


class Sshd:
    """`client_config` reaches it under the name `server`."""

    def __init__(self, folder, env):
        program = shutil.which("sshd", path=f"{TOOLS}/openssh/bin:/usr/sbin")
        assert program, "sshd is missing: run scripts/install-sshd"
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        self.client_config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.log = folder / "sshd.log"
        port, is_root = free_port(), os.geteuid() == 0
        for key in ("host_key", "user_key"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(keygen, env=env, check=True)
        self.known_hosts.write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
        self.client_config.write_text(
            f"Host server\nHostName 127.0.0.1\nPort {port}\n"
            f"User {'deployer' if is_root else getpass.getuser()}\n"
            f'IdentityFile "{folder}/user_key"\nIdentitiesOnly yes\nIdentityAgent none\n'
            f'UserKnownHostsFile "{self.known_hosts}"\nGlobalKnownHostsFile /dev/null\n'
            "KexAlgorithms curve25519-sha256\n"
        )
        (folder / "sshd_config").write_text(
            f'ListenAddress 127.0.0.1:{port}\nHostKey "{folder}/host_key"\nPidFile none\n'
            f'AuthorizedKeysFile "{folder}/user_key.pub"\nStrictModes no\n'
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"
            f'SetEnv "HOME={self.home}" "PATH={env["PATH"]}"\n'
        )
        argv = [program, "-D", "-f", folder / "sshd_config", "-E", self.log]
        if is_root:
            accounts = f"deployer:*:0:0::{self.home}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n"
            (folder / "passwd").write_text(accounts)
            argv = ["unshare", "--mount", "sh", "-c", AS_ROOT, folder / "passwd", *argv]
        self.log.touch()
        self.process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL)
        wait_until(lambda: "listening" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def close(self):
        self.process.terminate()
        self.process.wait()
