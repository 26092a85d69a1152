"""Reads what is in docker/ as Docker and Prometheus would, for tests that have no engine."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml

DOCKER = Path(__file__).parents[2] / "docker"
PASSWORDS = {"POSTGRES_PASSWORD": "one", "GRAFANA_PASSWORD": "two"}


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def program(name):
    return shutil.which(name) or pytest.skip(f"`{name}` is not installed")


@cache
def compose_program():
    if named := os.environ.get("DOCKER_COMPOSE"):
        return [named]
    if shutil.which("docker") and run("docker", "compose", "version").returncode == 0:
        return ["docker", "compose"]
    return [program("docker-compose")]


def compose_config(variables, env_file=os.devnull):
    """The files are named, so that a developer's own passwords and overrides stay out."""
    command = [*compose_program(), "--file", DOCKER / "compose.yaml", "--env-file", env_file]
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return run(*command, "--profile=cli", "config", "--format=json", env=env | variables)


def services(variables=PASSWORDS, env_file=os.devnull):
    result = compose_config(variables, env_file)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def instructions(name):
    """The arguments of each such instruction in the Dockerfile's last stage."""
    stage = (DOCKER / "Dockerfile").read_text().rpartition("\nFROM ")[2].replace("\\\n", "")
    return re.findall(rf"^{name} (.*)", stage, re.MULTILINE)


def load(path):
    return yaml.safe_load((DOCKER / path).read_text())


def alerts():
    groups = load("prometheus/alerts.yml")["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def panels():
    dashboard = json.loads((DOCKER / "grafana/dashboards/earmark.json").read_text())
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def targets():
    [job] = load("prometheus/prometheus.yml")["scrape_configs"]
    return job["static_configs"][0]["targets"]
