"""`tanist init`: what it writes is valid and runs, and it overwrites nothing."""

import random
import re
import stat
from pathlib import Path

import pytest
import redis
import yaml

from harness.certificates import write_secret
from harness.ports import free_port
from harness.processes import Processes
from harness.tanist import Tanist
from harness.waiting import wait_until

pytestmark = pytest.mark.bundled_only

SHAPES = {
    "one": (["localhost"], ["localhost"]),
    "one with an address": (["10.0.0.1"], ["10.0.0.1"]),
    "witness": (["a=10.0.0.1", "null=db2", "--witness", "w=10.0.0.3"], ["a", "null", "w"]),
    "five": ([f"0{number}=fd00::{number}" for number in range(1, 6)], ["01", "02", "03", "04", "05"]),
    "connect": (["db1", "db2", "--connect", "zk1:2181,[fd00::9]:2181/apps"], ["db1", "db2"]),
}


def files_under(directory: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() if path.is_file() else b"" for path in directory.rglob("*")}


@pytest.mark.parametrize("service", [
    ["redis"], ["postgresql", "--data-dir", "/srv/orders"], ["custom"],
    ["custom", "--port", "9000", "--virtual-ip", "10.0.0.100"],
], ids=" ".join)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_file_passes_check_with_no_warning(
    tanist: Tanist, tmp_path: Path, service: list[str], shape: str,
) -> None:
    arguments, names = SHAPES[shape]
    result = tanist.run("init", "--service", *service, "-o", tmp_path / "new", *arguments)
    assert result.returncode == 0, result.stderr
    assert sorted(folder.name for folder in (tmp_path / "new").iterdir()) == names
    for name in names:
        config = tmp_path / "new" / name / ("witness.yaml" if name == "w" else "tanist.yaml")
        checked = tanist.run("check", "--print", "-c", config)
        assert (checked.returncode, checked.stderr) == (0, "")
        assert ("tanist serve" if name == "w" else f"node      {name} at") in checked.stdout
    secrets = [path for path in tmp_path.glob("new/*/*") if path.suffix != ".yaml"]
    texts = {path.read_text().strip() for path in secrets}
    assert len(texts) == 1 and [path.name for path in secrets] == ["cluster.secret"] * len(names)
    assert all(len(text) == 64 and text not in result.stdout for text in texts)
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}


@pytest.mark.parametrize("arguments, cause", [
    (["a", "b"], "--witness"), (["a", "b", "c", "--witness", "w"], "leave --witness out"),
    (["a", "b", "a"], "a is named twice"), (["a=x", "b=X", "c"], "named twice"),
    (["a:6379"], "no port"), (["0.0.0.0"], "not a host"), (["fd00::1"], "NAME="), (["../up=a"], "not a name"),
    (["a", "b", "localhost"], "loopback"), (["a", "--cluster", "x; y"], "not a name"),
    (["a", "--connect", "zk1 zk2"], "--connect"), (["a", "--connect", "zk1/a//b"], "--connect"),
    (["a", "--port", "2181"], "Tanist itself"), (["a", "--data-dir", "data"], "absolute"),
    (["a", "--status-port", "6379"], "--status-port"), (["a", "--virtual-ip", "10.0.0"], "not an IP"),
    (["10.0.0.1", "--virtual-ip", "10.0.0.1"], "cannot move"), (["a", "--unit", "b"], "only for"),
])
def test_a_plan_that_cannot_work_is_refused(
    tanist: Tanist, tmp_path: Path, arguments: list[str], cause: str,
) -> None:
    result = tanist.run("init", "--service", "redis", "-o", tmp_path / "new", *arguments)
    assert result.returncode == 2 and cause in result.stderr
    assert files_under(tmp_path) == {}


def postgresql_service(tanist: Tanist, directory: Path, *options: str) -> dict[str, object]:
    result = tanist.run("init", "--service", "postgresql", "-o", directory, *options, "a=10.0.0.1")
    assert result.returncode == 0, result.stderr
    return dict(yaml.safe_load((directory / "a/tanist.yaml").read_text())["service"])


def test_the_installed_postgresql_is_found(tanist: Tanist, tmp_path: Path) -> None:
    data_dir = Path(str(postgresql_service(tanist, tmp_path)["data_dir"]))
    assert data_dir.match("/var/lib/postgresql/*/main")
    assert Path("/usr/lib/postgresql", data_dir.parent.name, "bin/postgres").exists()


def test_postgresqls_data_goes_with_the_programs_that_are_named(tanist: Tanist, tmp_path: Path) -> None:
    service = postgresql_service(tanist, tmp_path, "--bin-dir", "/usr/lib/postgresql/13/bin")
    assert service["data_dir"] == "/var/lib/postgresql/13/main"
    assert service["bin_dir"] == "/usr/lib/postgresql/13/bin"


def test_the_first_step_opens_redis_to_the_other_hosts(tanist: Tanist, tmp_path: Path) -> None:
    steps = tanist.run("init", "--service", "redis", "-o", tmp_path, "a=10.0.0.1").stdout
    first = steps.split("\n1. ")[1].split("\n2. ")[0]
    assert "`bind`" in first and "masterauth" in first and "protected-mode" in first

    config = tmp_path / "a/tanist.yaml"
    config.write_text(config.read_text().replace("# password_file", "password_file"))
    write_secret(config.with_name(re.findall(r"folder as (\S+),", first)[0]), "the password of this test")
    assert "with a password" in tanist.run("check", "--print", "-c", config).stdout


def test_the_steps_end_with_a_client(tanist: Tanist, tmp_path: Path) -> None:
    result = tanist.run("init", "--service", "custom", "--unit", "nginx", "--port", 80, "--status-port", 8019,
                        "--virtual-ip", "10.0.0.100/24", "-o", tmp_path, "a=10.0.0.1")
    assert result.stdout.endswith("Point clients at 10.0.0.100:80.\n")
    written = yaml.safe_load((tmp_path / "a/tanist.yaml").read_text())
    assert written["resources"] == [{"unit": "nginx.service"}]
    assert written["virtual_ip"] == [{"address": "10.0.0.100/24"}]
    assert written["status"]["listen"] == "10.0.0.1:8019"


def test_one_folder_in_the_way_leaves_everything_as_it_was(tanist: Tanist, tmp_path: Path) -> None:
    assert tanist.run("init", "--service", "redis", "-o", tmp_path, "c").returncode == 0
    before = files_under(tmp_path)
    result = tanist.run("init", "--service", "redis", "-o", tmp_path, "a", "b", "c")
    assert result.returncode == 1 and "File exists" in result.stderr
    assert files_under(tmp_path) == before


def test_two_hosts_and_a_witness_run_as_written(tanist: Tanist, processes: Processes, tmp_path: Path) -> None:
    # The files use the default ports, so each run takes loopback addresses of its own.
    subnet = "127.{}.{}".format(*random.SystemRandom().sample(range(1, 255), 2))
    port = free_port()
    assert tanist.run("init", "--service", "redis", "--port", port, "-o", tmp_path,
                      f"a={subnet}.1", f"b={subnet}.2", "--witness", f"w={subnet}.3").returncode == 0
    for name, host, role in (("a", 1, []), ("b", 2, ["--replicaof", f"{subnet}.1", port])):
        processes.start(f"{name}-redis", ["redis-server", "--bind", f"{subnet}.{host}", "--port", port,
                                          "--dir", tmp_path / name, "--repl-diskless-sync-delay", 0, *role])
        processes.start(name, [tanist.path, "run", "-c", tmp_path / name / "tanist.yaml"])
    processes.start("w", [tanist.path, "serve", "-c", tmp_path / "w/witness.yaml"])

    config = tmp_path / "b/tanist.yaml"
    wait_until(lambda: tanist.run("doctor", "-c", config).returncode == 0, "it is ready to fail over")
    assert tanist.run("failover", "-c", config).stdout == "Node b is active.\n"
    with redis.Redis(f"{subnet}.2", port) as client:
        assert client.set("key", "value")
