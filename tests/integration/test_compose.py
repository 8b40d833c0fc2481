"""What docker-compose.yml promises. packaging/check/image builds and runs its parts."""
import yaml

from support import ROOT

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


def test_nothing_is_privileged_and_only_the_proxy_is_published():
    services = COMPOSE["services"]
    assert not any({"privileged", "cap_add", "pid"} & set(service) for service in services.values())
    assert {name: service["ports"] for name, service in services.items() if "ports" in service} == {
        "proxy": ["127.0.0.1:6543:6543"]}
    assert all(COMPOSE["networks"][name]["internal"] for name in services["database"]["networks"])
    assert services["job"]["network_mode"] == "none" and "environment" not in services["job"]


def test_its_configuration_fits_the_fixtures(rowfence, shop):
    settings = yaml.safe_load((ROOT / "packaging/compose/rowfence.yaml").read_text())
    rowfence.config.write_text(yaml.safe_dump(settings | {"upstream": shop.url(),
                                                          "state_dir": "state"}))
    assert "tenant_id" in rowfence.run("rewrite", "--tenant", 7, "TABLE orders", status=0).stdout
