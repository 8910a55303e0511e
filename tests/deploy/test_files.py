"""The deployment files against their schemas. No container engine or Kubernetes cluster is involved."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from dcomp.fronts.jobs.job_file import read_job

DEPLOY = Path(__file__).parents[2] / "deploy"


def manifest(name):
    return yaml.safe_load((DEPLOY / "kubernetes" / name).read_text())


def compose_services():
    command = [
        "docker-compose",
        "--file",
        DEPLOY / "compose.yaml",
        "--profile",
        "tools",
        "config",
        "--format",
        "json",
    ]
    shown = subprocess.run(
        command, env=os.environ | {"DCOMP_S3_SECRET": "dummy"}, capture_output=True, check=True
    )
    return json.loads(shown.stdout)["services"]


def test_the_example_job_is_valid():
    assert [step.run for step in read_job(DEPLOY / "job.toml").steps] == [
        "score",
        "cluster",
        "train",
        "predict",
    ]


def test_the_image_does_not_run_as_root():
    users = [
        line.split()[1]
        for line in (DEPLOY / "Dockerfile").read_text().splitlines()
        if line.startswith("USER")
    ]
    # Kubernetes can check runAsNonRoot only against a number.
    assert int(users[-1]) > 0


@pytest.mark.services
def test_compose_publishes_ports_on_loopback_only():
    services = compose_services()
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3
    for volume in (volume for service in services.values() for volume in service.get("volumes", ())):
        assert volume["type"] == "volume" or Path(volume["source"]).is_file()


def validate(resource):
    import kubernetes_validate

    kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)


@pytest.mark.services
def test_the_cron_job_fits_its_schema():
    import kubernetes_validate

    cron_job = manifest("cronjob.yaml")
    validate(cron_job)
    cron_job["spec"]["concurencyPolicy"] = "Forbid"
    with pytest.raises(kubernetes_validate.ValidationError):
        validate(cron_job)


def refusing_unknown_keys(schema):
    """Kubernetes would drop an unknown key of a custom resource without a word."""
    if not isinstance(schema, dict):
        return schema
    strict = {key: refusing_unknown_keys(value) for key, value in schema.items()}
    # The operator's schema gives a port as a string, and marks it as one that may be a number.
    if strict.get("x-kubernetes-int-or-string"):
        return {"type": ["integer", "string"]}
    return (
        {"additionalProperties": False} | strict
        if schema.get("type") == "object" and "properties" in schema
        else strict
    )


@pytest.mark.services
def test_the_dask_job_fits_the_operators_schema():
    import jsonschema

    (version,) = yaml.safe_load(Path(os.environ["DCOMP_TEST_DASKJOB_CRD"]).read_text())["spec"]["versions"]
    schema = refusing_unknown_keys(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    job = manifest("daskjob.yaml")
    assert job["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
    jsonschema.validate(job["spec"], schema)
    assert (
        job["spec"]["cluster"]["spec"]["scheduler"]["service"]["selector"]["dask.org/cluster-name"]
        == job["metadata"]["name"]
    )
    job["spec"]["cluster"]["spec"]["worker"]["replica"] = 2
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(job["spec"], schema)
