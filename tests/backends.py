"""A real PostgreSQL and a real S3 server, on loopback, for the tests and the benchmarks."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.live import Process, free_port


def find_program(name):
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    return shutil.which(name) or shutil.which(name, path=debian)


class _Backend:
    def __init__(self):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder, self.port, self.process = Path(self._scratch.name), free_port(), None

    def __enter__(self):
        self.start()
        return self

    def stop(self):
        self.process.close()

    def __exit__(self, *_):
        self.stop()
        self._scratch.cleanup()


class Postgres(_Backend):
    program = "initdb"

    def __init__(self):
        super().__init__()
        self._bin = Path(find_program(self.program)).resolve().parent
        self._options = {"cwd": self.folder}
        if os.geteuid() == 0:  # it refuses to run as root
            self._options["user"] = "nobody"
            shutil.chown(self.folder, "nobody")
        command = [
            self._bin / "initdb",
            "--no-sync",
            "-A",
            "trust",
            "-U",
            "test",
            "-E",
            "UTF8",
            "db",
        ]
        subprocess.run(command, check=True, capture_output=True, **self._options)

    def start(self):
        command = [self._bin / "postgres", "-D", "db", "-h", "127.0.0.1", "-k", "", "-p"]
        self.process = Process([*command, str(self.port)], **self._options)
        self.process.wait_until(self._answers)

    def stop(self):
        self.process.popen.send_signal(
            signal.SIGQUIT
        )  # as in a crash, but leaving no shared memory
        self.process.popen.wait()
        super().stop()

    def settings(self):
        """For a new, empty database."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return {"database_url": self._url(name)}

    def processor_seconds(self):
        """Of all its processes, living or ended."""
        first = psutil.Process(self.process.popen.pid)
        return sum(sum(each.cpu_times()[:4]) for each in [first, *first.children()])

    def _url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True


class SeaweedS3(_Backend):
    program = "weed"

    def __init__(self):
        super().__init__()
        # Always given in full, so that the client looks nowhere else for them.
        self._access = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(8),
            "AWS_REGION": "us-east-1",
        }
        key = {"accessKey": "test", "secretKey": self._access["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        self._ports = {f"{part}.port{end}": free_port() for part in parts for end in ("", ".grpc")}
        self._ports |= {"s3.port": self.port, "s3.port.iceberg": 0}

    def start(self):
        command = [find_program(self.program), "server", "-dir=.", "-s3", "-s3.config=s3.json"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=256", "-master.electionTimeout=1s", "-volume.max=64"]
        command += [f"-{name}={port}" for name, port in self._ports.items()]
        self.process = Process(command, cwd=self.folder)
        self.process.wait_until(self._takes_files)

    def settings(self):
        """For a new, empty prefix."""
        return {"storage_url": f"s3://spanwise/{secrets.token_hex(4)}", **self._access}

    def open(self, url):
        access = {name.lower(): value for name, value in self._access.items()}
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        return S3Store.from_url(url, **options, **access)

    def _takes_files(self):
        with suppress(httpx.TransportError, BaseError, OSError):
            filer = f"http://127.0.0.1:{self._ports['filer.port']}"
            httpx.post(f"{filer}/buckets/spanwise/", trust_env=False)
            return self.open("s3://spanwise").put("started", b"x" * 5000)
