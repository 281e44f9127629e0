import subprocess
import sys
from pathlib import Path

from examples.papers.data import OILS
from spanwise.methods import METHODS
from spanwise_service.schemas.method_schemas import EXAMPLE_DATA
from tests.jobs.calls import ended, submit
from tests.live import Server, environment

_CHECKS = "not_a_server_error status_code_conformance content_type_conformance"
_CHECKS += " response_schema_conformance response_headers_conformance"


def failures(server):
    return "\n".join(line for line in server.log.splitlines() if "Traceback" in line)


def test_generated_requests_get_no_500_and_no_reply_outside_the_schema(tmp_path):
    with Server(sync_seconds=1, job_seconds=1) as server:
        client = server.client
        dataset = client.post("/datasets", files={"file": OILS.read_bytes()}).json()["id"]
        jobs = [
            ended(client, submit(client, {"data": EXAMPLE_DATA, **kind.example}, kind.path))["id"]
            for kind in METHODS.values()
        ]
        # Things that exist, or nearly every request would end at a 404 or a 422.
        (tmp_path / "schemathesis.toml").write_text(f"""
            [dictionaries.jobs]
            values = {jobs}
            [dictionaries.datasets]
            values = ["{dataset}"]
            [parameters]
            "path.job_id" = {{ dictionary = "jobs", probability = 0.9 }}
            "path.dataset_id" = {{ dictionary = "datasets", probability = 0.9 }}
            "body.dataset_id" = {{ dictionary = "datasets", probability = 0.9 }}
        """)
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += ["--seed", "1", "--max-examples", "25", "--checks", _CHECKS.replace(" ", ",")]
        command += ["--phases", "examples,coverage,fuzzing", "--generation-database", "none"]
        for chosen in ("--exclude-method", "--include-method"):  # deleting comes last
            ran = subprocess.run(
                [*command, chosen, "DELETE"], cwd=tmp_path, env=environment(), capture_output=True
            )
            assert ran.returncode == 0, (ran.stdout + ran.stderr).decode() + failures(server)
        assert not failures(server)
