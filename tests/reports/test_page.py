"""The report of `morning.toml`: its figures on both stores, and its page in Chromium."""

import shutil
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from jobguard.embedded.play import Play
from jobguard.embedded.scenario import Scenario
from jobguard.reports.observing import actions_in
from jobguard.reports.page import page
from jobguard.reports.timeline import timeline
from tests.support.site import at, policy

HOSTILE = "</script><img src=x onerror=alert(1)>\"'"
HOUR = 3600


def marks(lane, kind):
    return [each for each in (*lane.marks, *lane.ahead) if each.kind == kind]


def test_runs_keep_their_lengths_and_holds_their_ends(site):
    box = site.sandbox(
        policy("delay", failures=1, for_="2h")
        + policy("window", deny="Tue")
        + policy("auto_disable", "trial", failures=1, mode="observe")
    )
    box.add_job("ETL", every="6h")
    box.start("ETL", at="2027-03-01 10:00", takes="90m")
    box.start("ETL", "failed", at="2027-03-01 12:00", takes="1h")
    box.start("ETL", at="2027-03-01 14:00")
    box.start("ETL", at="2027-03-01 16:00", takes="1h")
    site.store.control("pause", "ETL", "patching", at("2027-03-01 23:00"))
    box.advance("1h")
    site.store.control("resume", "ETL")
    box.hold("ETL")
    box.sweep("2027-03-01 19:00")
    figures = timeline(box.guard, timedelta(hours=10))
    (lane,), (observer,) = figures.lanes, figures.observers

    def hours(kind):
        return [(9 + each.began / HOUR, 9 + each.ended / HOUR) for each in marks(lane, kind)]

    assert hours("succeeded") == [(10, 11.5), (16, 17)] and hours("failed") == [(12, 13)]
    assert hours("paused") == [(17, 18)] and hours("running") == [(18, 19)]
    assert hours("delayed") == [(13, pytest.approx(15, abs=0.001))]
    assert [start for start, _ in hours("barred")] == [24, 30, 36, 42] and hours("planned")[0] == (48, 49.5)
    assert "delay" in marks(lane, "skipped")[0].note and "patching" in marks(lane, "paused")[0].note
    assert observer.would_have == {"disable the job": {"ETL": 2}, "skip": {"ETL": 2}}


@pytest.mark.parametrize(
    ("observed", "actions"),
    [
        (
            "'a' would skip (outside Mon, Tue), mute alerts; 'b's' would send overdue",
            ["skip", "mute alerts", "send overdue"],
        ),
        ("'a' would stop the run (5h); 'a' would stop the run (6h); 'a' would show it as long", ["stop the run"]),
    ],
)
def test_what_a_policy_would_have_done_is_read_once_for_each_run(observed, actions):
    assert [action for _, action in actions_in(observed)] == actions


@pytest.fixture(scope="module")
def morning():
    play = Play(Scenario.load(str(Path(__file__).with_name("morning.toml"))))
    play.to_the_end()
    play.store.control("pause", "Cube refresh", HOSTILE, at("2027-03-18 00:00"))
    return play.guard


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("The report was not opened in a browser: chromium is not on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, morning, tmp_path):
    tab, trouble = browser.new_page(), []
    tab.on("pageerror", trouble.append)
    tab.on("dialog", trouble.append)
    tab.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))

    def open_page(days=9, width=1440, unread=()):
        figures = timeline(morning, timedelta(days=days))
        servers = {"SQL01": figures} | ({HOSTILE: figures} if unread else {})
        (tmp_path / "report.html").write_text(page(servers, dict(unread)), encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 1000})
        tab.goto((tmp_path / "report.html").as_uri())
        return tab

    yield open_page
    tab.close()
    assert trouble == []


VISIBLE_LABELS = """labels => labels
    .map(each => [each.getBoundingClientRect(), each.parentNode.getBoundingClientRect()])
    .filter(([label, place]) => label.width && label.top < place.bottom).map(([label]) => [label.left, label.right])"""


@pytest.mark.parametrize("days", [1, 9, 90])
@pytest.mark.parametrize("width", [375, 900, 1440])
def test_the_layout(opened, width, days):
    tab = opened(days, width)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator(".lane").first.bounding_box()["width"] > width * 0.75
    labels = tab.eval_on_selector_all(".axis .past i", VISIBLE_LABELS)
    assert labels and all(one[1] <= other[0] for one, other in pairwise(labels))
    axis, lane = (tab.locator(f"{row} .past").first.bounding_box() for row in (".axis", ".lane"))
    assert (axis["x"], axis["width"]) == pytest.approx((lane["x"], lane["width"]), abs=1)


def test_what_needs_attention_comes_first(opened):
    tab = opened(unread={"SQL03": "The server did not answer."})
    items = tab.locator("#attention li").all_inner_texts()
    assert "SQL03" in items[0] and "Archive export" in items[1] and "no success on record" in items[1]
    assert "6 failing" in tab.inner_text(".totals") and "At 42 starts, it would skip" in tab.inner_text("#observing")
    assert HOSTILE in tab.inner_text("#jobs")


def test_the_reason_shows_on_hover_in_the_servers_time(opened):
    tab = opened()
    stops = tab.locator(".row:has-text('Index maintenance') path.stopped").bounding_box()
    tab.mouse.move(stops["x"] + 5, stops["y"] + 3)
    assert "Stopped: Fri 12 Mar 01:00 to Fri 12 Mar 06:10 (5h 10m)\nindex-limit: " in tab.inner_text("#tip")
    tab.mouse.move(stops["x"] + stops["width"] - 5, stops["y"] + 3)
    assert "Wed 17 Mar 01:00" in tab.inner_text("#tip"), "the clocks changed on the 14th"


def test_the_keyboard_reaches_every_mark(opened):
    tab = opened()
    tab.fill("input", "cube")
    tab.keyboard.press("Tab")
    assert HOSTILE in tab.inner_text("#tip")
    seen = []
    for key in ("ArrowLeft", "Home", "End"):
        tab.keyboard.press(key)
        seen.append(tab.inner_text("#tip"))
    assert seen == [
        "Succeeded: Wed 17 Mar 06:00 to Wed 17 Mar 09:00 (3h)",
        "Succeeded: Mon 8 Mar 06:00 to Mon 8 Mar 09:00 (3h)",
        "Due to run: at Wed 24 Mar 06:00, usually for 3h",
    ]
