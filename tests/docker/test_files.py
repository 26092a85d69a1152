import re
from pathlib import Path

import pytest

pytest.importorskip("yaml")

from tests.docker import files
from tests.docker.files import DOCKER, PASSWORDS, program, run

pytestmark = pytest.mark.extras

CASES = Path(__file__).with_name("alert_cases.yml")


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    result = files.compose_config(PASSWORDS | {missing: ""})
    assert result.returncode != 0
    assert missing in result.stderr


def test_only_loopback_is_published_and_the_database_not_at_all():
    services = files.services()
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)
    assert "ports" not in services["postgres"]
    assert files.instructions("USER") == ["10001"]


def test_the_files_agree_on_names_ports_and_paths():
    services = files.services()
    [source] = files.load("grafana/datasources/prometheus.yml")["datasources"]
    for address in (*files.targets(), source["url"].removeprefix("http://")):
        name, port = address.split(":")
        assert services[name]["ports"][0]["target"] == int(port)
    assert {panel["datasource"]["uid"] for panel in files.panels()} == {source["uid"]}
    mounts = {
        volume["target"]: Path(volume["source"])
        for service in services.values()
        for volume in service["volumes"]
        if volume["type"] == "bind"
    }
    assert all(folder.is_dir() for folder in mounts.values())
    [provider] = files.load("grafana/dashboards/provider.yml")["providers"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert str(home.parent) == provider["options"]["path"]
    assert (mounts[str(home.parent)] / home.name).is_file()


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "config", DOCKER / "prometheus/prometheus.yml"),
        ("check", "rules", "--lint-fatal", DOCKER / "prometheus/alerts.yml"),
        ("test", "rules", CASES),
    ],
    ids=["config", "rules", "cases"],
)
def test_promtool_passes(arguments):
    result = run(program("promtool"), *arguments)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_has_a_case_and_a_row_in_the_docs():
    manual = (DOCKER.parent / "docs/docker.md").read_text()
    assert set(re.findall(r"^\| `(Earmark\w+)`", manual, re.MULTILINE)) == set(files.alerts())
    assert set(re.findall(r"alertname: (\w+)", CASES.read_text())) == set(files.alerts())
