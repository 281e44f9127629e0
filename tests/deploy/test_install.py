"""The image's steps and the compose file's commands as plain processes, and other installs."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.jobs.calls import TINY, result, submit
from tests.live import ROOT, Process, Server, environment, free_port, needs

_SECRETS = {"POSTGRES_PASSWORD": "chosen", "SPANWISE_API_KEYS": "ann:key"}
_LOOPBACK = ["--host", "127.0.0.1"]  # given last, so that it wins


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


class Image:
    """The Dockerfile, with its folders under `root`, and without making its user."""

    def __init__(self, root):
        self.root, self.variables, self.stages, self.steps = root, {}, 0, {}
        text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
        for instruction, rest in re.findall(r"^([A-Z]+) (.*)", self.moved(text), re.MULTILINE):
            self.steps[instruction] = rest
            self._take(instruction, rest)

    def moved(self, text):
        return re.sub(r"(?<![\w/.])/(source|opt|data|home)\b", rf"{self.root}/\1", text)

    def command(self, instruction):
        return json.loads(self.steps[instruction][self.steps[instruction].index("[") :])

    def _take(self, instruction, rest):
        if instruction == "FROM":
            self.stages += 1
            shutil.rmtree(self.root / "source", ignore_errors=True)
        elif instruction in ("WORKDIR", "VOLUME"):
            Path(rest).mkdir(parents=True, exist_ok=True)
        elif instruction == "ENV":
            self.variables |= dict(os.path.expandvars(pair).split("=", 1) for pair in rest.split())
        elif instruction == "COPY" and "--from" not in rest:
            *sources, target = rest.split()
            for source in sources:
                copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                copy(ROOT / source, Path(self.steps["WORKDIR"], target))
        elif instruction == "RUN" and "useradd" not in rest:
            path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
            run(
                "sh",
                "-c",
                rest,
                cwd=self.steps["WORKDIR"],
                env=self.environment(**path | self.variables),
            )

    def environment(self, **more):
        return environment() | {"PYTHONPATH": ""} | self.variables | more

    def serve(self, *prefix, command=None, **variables):
        command = [
            *prefix,
            *self.command("ENTRYPOINT"),
            *(command or self.command("CMD")),
            *_LOOPBACK,
        ]
        return Server(command, cwd=self.root, PYTHONPATH="", **self.variables | variables)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


def compose_config(**secrets):
    command = [needs("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=environment(**secrets), capture_output=True)


def runs_a_job(server):
    server.client.headers["Authorization"] = "Bearer key"
    return result(server.client, submit(server.client, TINY)).json()["labels"] == [0, 0, 1]


def is_healthy(check, port, image):
    command = [part.replace("8000", str(port)) for part in check]
    return not subprocess.run(command, env=image.environment(), capture_output=True).returncode


def test_the_images_steps_give_a_healthy_server_that_compiles_nothing(image):
    assert (image.stages, image.steps["USER"]) == (2, "1000")
    kernels = Path(image.variables["NUMBA_CACHE_DIR"])
    built = {path: path.stat().st_mtime for path in kernels.rglob("*.nb?")}
    with image.serve() as server:
        assert runs_a_job(server)
        assert is_healthy(image.command("HEALTHCHECK"), server.port, image)
    assert not is_healthy(image.command("HEALTHCHECK"), server.port, image)
    assert built
    assert built == {path: path.stat().st_mtime for path in kernels.rglob("*.nb?")}
    assert Path(image.steps["VOLUME"], "spanwise.db").exists()


def test_the_compose_file_has_no_default_secret_and_publishes_on_loopback():
    for name in _SECRETS:
        assert name.encode() in compose_config(**_SECRETS | {name: ""}).stderr
    services = json.loads(compose_config(**_SECRETS).stdout)["services"].values()
    assert [port["host_ip"] for each in services for port in each.get("ports", ())] == ["127.0.0.1"]
    assert all(each["healthcheck"]["test"] and each["volumes"] for each in services)


def test_the_compose_files_commands_make_a_fleet(image, postgres):
    services = json.loads(image.moved(compose_config(**_SECRETS).stdout.decode()))["services"]
    api, worker, port = services["api"], services["worker"], free_port()
    here = {"SPANWISE_DATABASE_URL": postgres.settings()["database_url"]}
    here["SPANWISE_STORAGE_URL"] = api["environment"]["SPANWISE_STORAGE_URL"] + "-of-the-fleet"
    command = [*image.command("ENTRYPOINT"), *worker["command"], *_LOOPBACK, "--port", str(port)]
    with (
        Process(command, image.environment(**worker["environment"] | here)) as working,
        image.serve(command=api["command"], **api["environment"] | here) as server,
    ):
        working.wait_until(lambda: is_healthy(worker["healthcheck"]["test"][1:], port, image))
        assert runs_a_job(server)
        assert is_healthy(api["healthcheck"]["test"][1:], server.port, image)
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        assert 'spanwise_job_wait_seconds_count{kind="kmeans"} 1' in metrics
        shutil.rmtree(here["SPANWISE_STORAGE_URL"])
        assert not is_healthy(worker["healthcheck"]["test"][1:], port, image)
        working.popen.terminate()
        assert working.popen.wait(30) == 0


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_another_way_to_install_gives_a_server_that_runs_a_job(image, source, tmp_path):
    checkout = tmp_path / "checkout"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, checkout / name)
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", checkout, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    else:
        commit = "git -c user.name=test -c user.email=test@example.invalid commit -qm all"
        run("sh", "-c", f"git init -q && git add . && {commit}", cwd=checkout)
        target = f"git+file://{checkout}"
    run("pip", "install", "--no-deps", "--force-reinstall", target, env=image.environment())
    shutil.rmtree(checkout)
    with image.serve() as server:
        assert runs_a_job(server)


def test_it_runs_where_neither_site_packages_nor_a_home_can_be_written(image):
    # Root could write all the same, unless it gives up that right.
    prefix = [needs("setpriv"), "--bounding-set", "-dac_override"] * (os.geteuid() == 0)
    locked = [image.root / "opt", image.root / "home"]
    run("chmod", "-R", "a-w", *locked)
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(locked[1]))
    try:
        assert subprocess.run([*prefix, "touch", locked[0] / "x"], capture_output=True).returncode
        with image.serve(*prefix, TMPDIR=str(image.root), **nowhere) as server:
            assert runs_a_job(server)
    finally:
        run("chmod", "-R", "u+w", *locked)


def test_each_dependency_has_a_floor_and_a_pin_at_or_above_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    pinned = {canonicalize_name(name): version for name, version in pins}
    declared = project["dependencies"] + project["optional-dependencies"]["sklearn"]
    for requirement in map(Requirement, declared):
        assert ">=" in {each.operator for each in requirement.specifier}, requirement
        assert pinned[canonicalize_name(requirement.name)] in requirement.specifier, requirement


def test_the_package_and_the_image_name_the_python_that_the_tests_run_on():
    python = (ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert sys.version.startswith(f"{python}.")
    assert project["requires-python"] == f">={python}"
    assert set(re.findall(r"BASE=python:([\d.]+)", (ROOT / "Dockerfile").read_text())) == {python}
