"""Checks that the OpenAPI document is valid, and that the real routes answer as it says."""

import re
import subprocess
import sys

from django.core.management import call_command

from tests.support import ordered


def test_the_document_is_valid_and_no_migration_is_missing(stores, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/api/v1/sales/{id}/purchases:" in (tmp_path / "schema.yml").read_text()
    call_command("makemigrations", "--check", "--dry-run")


def test_the_docs_page_loads_nothing_from_elsewhere(shop):
    assets = re.findall(r'(?:src|href)="([^"]+)"', shop.get("/api/docs").text)
    assert len(assets) >= 3
    assert all(asset.startswith("/") and shop.get(asset).is_success for asset in assets)


def test_schemathesis_finds_no_5xx_and_no_mismatch(shop, tmp_path):
    sales = [shop.create_sale(500, entry=entry) for entry in ("open", "ticket", "captcha", "queue")]
    order = ordered(shop, sales[0], "a")
    payment = shop.pay(order, amount="1").json()
    known = {
        "goods": shop.sale(sales[0])["goods"],
        "payments": payment["id"],
        "orders": order["id"],
    }
    known |= {"challenges": sales[2], "tickets": sales[1], "queue": sales[3]}
    # The requests use real IDs and credentials, so that they get past 401 and 404.
    rules = [
        f'[[operations]]\ninclude-path-regex = "{name}"\nparameters = {{"path.id" = "{value}"}}'
        for name, value in known.items()
    ]
    fallback = f'[parameters]\n"path.id" = "{sales[0]}"\n"path.order_id" = "{order["id"]}"'
    (tmp_path / "schemathesis.toml").write_text("\n".join([fallback, *rules]))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{shop.base_url}/api/schema"]
    command += [
        "--checks",
        f"{checks},response_schema_conformance",
        "--seed=1",
        "--max-examples=8",
    ]
    command += ["--phases=coverage,fuzzing", "--suppress-health-check=all", "--no-color"]
    for which, headers in (("exclude", shop.as_buyer("a")), ("include", shop.as_operator())):
        only = [
            f"--{which}-path-regex=/operator/",
            "-H",
            f"Authorization: {headers['Authorization']}",
        ]
        result = subprocess.run(command + only, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6000:]
        assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 200
