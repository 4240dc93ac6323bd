"""Prefect's UI, as an operator uses it in a browser."""

import re
import shutil

import pytest
from operating import Running, api_of
from playwright.sync_api import sync_playwright

from pdt_flows.examples import write_example

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 2400})  # logs show only in view
        page.set_default_timeout(45_000)
        yield page


def test_a_past_date_is_run_from_the_ui_which_then_shows_its_report(page, tmp_path):
    config = write_example("radon", tmp_path / "radon", None)
    arguments = ["serve", config, "--out", tmp_path / "out", "--set=schedule.train.cron=0 0 29 2 *"]
    env = {"PREFECT_API_URL": "", "PREFECT_SERVER_API_PORT": "0"}
    with Running("pdt", *arguments, log=tmp_path / "log", env=env) as served:
        url = api_of(served).url
        page.goto(url)
        page.locator("input[type=password]").wait_for()
        page.goto(re.search(r"open (file:\S+)", served.output)[1])
        page.wait_for_url("**/dashboard*")
        page.goto(f"{url}/deployments")
        page.get_by_role("link", name="radon", exact=True).click()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text("Custom run").click()
        page.get_by_role("tab", name="date").click()
        page.get_by_role("button", name="Pick a date").click()
        page.get_by_placeholder("yyyy-MM-dd").fill("2026-12-24")
        page.get_by_placeholder("yyyy-MM-dd").press("Enter")
        page.get_by_role("button", name="Submit").click()
        served.until(lambda: re.search("Report:|failed", served.output))
        assert (tmp_path / "out/runs/run_date=2026-12-24/report.html").exists()

        page.goto(f"{url}/runs")
        page.get_by_role("link", name="Train radon 2026-12-24").click()
        page.get_by_text("Run the main fit").first.wait_for()
        page.get_by_text("ADVI reached its iteration limit").first.wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        for key in ("test-risk", "fit-warnings"):
            page.get_by_role("heading", name=key).wait_for()
        page.get_by_role("heading", name="verdict").click()
        page.get_by_text("the plug-in's risk").first.wait_for()
