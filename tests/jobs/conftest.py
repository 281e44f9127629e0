import shutil
import subprocess

import pytest


@pytest.fixture
def embedded(tmp_path):
    return {"data_dir": tmp_path}


@pytest.fixture
def fleet(postgres, tmp_path):
    return postgres.settings() | {"storage_url": tmp_path / "files", "worker_timeout_seconds": 3}


@pytest.fixture
def small_disk(tmp_path):
    """32 MB that only the test's own server uses."""
    command = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a small disk to fill needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)
