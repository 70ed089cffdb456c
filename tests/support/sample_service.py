"""A small web service with one test, and the `[deploy]` keys that put it on loopback.

    project.commit(service_files("hello"))
    project.configure(deploy={"local": deploy_keys(port)})
    project.prizm("deploy", "--yes")
    assert greeting_at(port) == "hello"

The `port` fixture gives a free port, and afterwards ends the services that the test deployed.
"""

import json
import socket
from contextlib import suppress
from http.client import HTTPConnection, HTTPException

import psutil
import pytest

SERVICE = """\
import os
import socket
from contextlib import suppress

GREETING = {greeting!r}
HEALTHY = {healthy!r}
NAMES_RELEASE = {names_release!r}


def respond(path):
    if path != "/health":
        return 200, GREETING
    return 200 if HEALTHY else 500, os.environ.get("PRIZM_RELEASE", "") if NAMES_RELEASE else "ok"


if __name__ == "__main__":
    server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
    while True:
        with server.accept()[0] as client, suppress(ConnectionError):
            if request := client.recv(65536).split():
                status, body = respond(request[1].decode())
                client.sendall(f"HTTP/1.0 {{status}} -\\r\\n\\r\\n{{body}}".encode())
"""
TEST = """\
import unittest

import service


class ServiceTest(unittest.TestCase):
    def test_greets(self):
        self.assertEqual(service.respond("/"), (200, service.GREETING))
"""
# The service inherits the lock on its id, so that `stop` never signals a stale one.
START = "(flock -n 3 || exit 0; python3 -S service.py & echo $! >service.pid) 3>>service.pid"
STOP = 'flock -n service.pid true || kill "$(cat service.pid)"'


def service_files(greeting, healthy=True, names_release=True):
    """With `healthy=False` the test still passes, and only the health check fails."""
    source = SERVICE.format(greeting=greeting, healthy=healthy, names_release=names_release)
    return {"service.py": source, "test_service.py": TEST}


def deploy_keys(*ports, **more):
    keys = {
        "production": False,
        "ports": list(ports),
        "start": START,
        "stop": STOP,
        "health": "http://127.0.0.1:$PORT/health",
        "health_timeout": 5,
        **more,
    }
    return {key: value for key, value in keys.items() if value is not None}


def deploy_section(port):
    """The same as text, to append to a prizm.toml."""
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in deploy_keys(port).items())
    return "\n[deploy.local]\n" + "".join(lines)


def greeting_at(port):
    """None if nothing answers."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", "/")
        return connection.getresponse().read().decode()
    except ConnectionError, HTTPException:
        return None
    finally:
        connection.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def end_services(folder):
    """End each service that wrote its id below `folder` and still runs there."""
    for pid_file in folder.rglob("service.pid"):
        with suppress(psutil.Error, ValueError):
            process = psutil.Process(int(pid_file.read_text()))
            if process.cwd() == str(pid_file.parent.resolve()):
                process.kill()


@pytest.fixture
def port(tmp_path):
    yield free_port()
    end_services(tmp_path)
