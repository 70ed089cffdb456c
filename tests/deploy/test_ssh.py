import signal

import psutil

from support.sample_service import START, greeting_at


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_service_goes_live_and_a_broken_release_rolls_back(remote, sshd, project):
    project.write({'a file\'s "name".txt': "kept"})
    remote.deploy("one")
    assert remote.greeting() == "one"
    assert (remote.folder / "current" / 'a file\'s "name".txt').read_text() == "kept"
    # Firewalls limit new connections, often to six in half a minute.
    assert sshd.logins() <= 3

    (remote.folder / "shared/.env").write_text("DB_PASSWORD=only-on-the-server\n")
    remote.configure(shared=[".env"], start=f"cut -d= -f2 .env; {START}")
    said = remote.deploy_broken()
    assert "rolled back" in said and "[redacted]" in said and "only-on-the" not in said
    assert (remote.greeting(), remote.current()) == ("one", "r1")
    assert ", healthy" in remote.prizm("status")


def test_with_two_ports_nothing_is_switched_or_stopped_before_the_health_check(remote):
    switch = 'echo $PORT >>"$PRIZM_FOLDER/switched"'
    remote.configure(ports=[remote.port, remote.other_port], switch=switch)
    remote.deploy("one")
    pid = (remote.folder / "current/service.pid").read_text()

    remote.deploy_broken()
    assert (remote.folder / "current/service.pid").read_text() == pid
    assert (remote.greeting(), greeting_at(remote.other_port)) == ("one", None)
    assert str(remote.other_port) not in (remote.folder / "switched").read_text()

    remote.deploy("three")
    assert (remote.greeting(), greeting_at(remote.other_port)) == (None, "three")
    remote.prizm("rollback", "--yes")
    assert (remote.greeting(), greeting_at(remote.other_port)) == ("one", None)


def test_the_server_holds_the_lock_and_a_command_that_is_cut_short_ends_there(remote):
    remote.deploy("one")
    first = remote.hold_at("start", START)
    assert "Another deploy" in remote.prizm("--yes", exits=2)

    first.send_signal(signal.SIGINT)
    first.send_signal(signal.SIGTERM)
    assert "rolled back: interrupted" in first.communicate()[0]
    assert remote.greeting() == "one" and has_ended(remote.held_pid)


def test_after_a_lost_connection_prizm_connects_again_and_undoes_the_half_switch(remote):
    remote.deploy("one")
    cut = remote.hold_at("switch", "true")
    assert (remote.greeting(), remote.current()) == ("held", "r2")

    children = psutil.Process(cut.pid).children()
    next(it for it in children if "-oControlMaster=yes" in it.cmdline()).kill()
    assert "rolled back: the connection was lost" in cut.communicate()[1]
    assert (cut.returncode, remote.greeting(), remote.current()) == (1, "one", "r1")
    assert has_ended(remote.held_pid)


def test_a_switch_that_does_nothing_is_found_out(remote):
    public = f"http://127.0.0.1:{remote.port}/health"
    remote.configure(ports=[remote.port, remote.other_port], switch="true", verify=public)
    remote.deploy("one", names_release=False)
    remote.configure(health_timeout=3)
    assert "rolled back: `verify` did not pass" in remote.deploy("two", 1, names_release=False)
    assert (remote.greeting(), greeting_at(remote.other_port)) == ("one", None)


def test_an_unknown_host_key_is_refused_whatever_the_ssh_configuration_says(remote, sshd):
    sshd.known_hosts.write_text("")
    with sshd.client_config.open("a") as config:
        config.write("StrictHostKeyChecking no\n")
    assert "comparing its fingerprint" in remote.deploy("one", exits=2)
    assert sshd.logins() == 0 and sshd.known_hosts.read_text() == ""


def test_a_folder_that_another_tool_manages_is_left_alone(remote):
    (remote.folder / "releases").mkdir(parents=True)
    assert "not from Prizm" in remote.deploy("one", exits=2)
    assert [path.name for path in remote.folder.iterdir()] == ["releases"]
