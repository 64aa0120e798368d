"""The page, in Chromium, behind nginx under a sub-path."""

import signal
import time
from contextlib import ExitStack
from datetime import datetime, timedelta

import numpy as np
import pytest
from selenium.webdriver import ActionChains

from support.service import sounds
from support.service.listener import ALWAYS, matching
from support.service.servers import REPOSITORY, Server, free_port, wait_for
from tests.service.browser import Page, chromium, resize
from tests.service.test_mqtt import hum_into
from tests.service.test_search import write_history
from tests.service.test_verdicts import scene
from tests.teaching.sounds import chime, in_room

NAME = "<b>hall</b>, <img src=x> & the very long rest of its name"
TOKEN = {"STREAMSED_TOKEN": "sesame"}
COUNT_COLOURS = """
const canvas = document.querySelector("canvas");
const { data } = canvas.getContext("2d").getImageData(0, arguments[0], canvas.width, 1);
return new Set(new Uint32Array(data.buffer)).size;
"""


def nginx(folder, port, upstream_port):
    location = (REPOSITORY / "deploy/nginx/streamsed.conf").read_text().replace("8765", str(upstream_port))
    temporary = " ".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {temporary} server {{ listen 127.0.0.1:{port};\n{location} }} }}"
    )
    return Server(folder, "nginx", "-e", "stderr", "-c", folder / "nginx.conf", port=port)


@pytest.fixture(scope="module")
def shared_browser():
    """Started by the first test that wants it, where a missing program skips that test."""
    started = []
    yield lambda: started[0] if started else started.append(chromium()) or started[0]
    for browser in started:
        browser.quit()


@pytest.fixture
def visit(listen, running, shared_browser, tmp_path):
    """Starts the service with these settings, and opens its page. `page.restart()` starts it again."""
    port, upstream_port = free_port(), free_port()

    def open_page(settings, width=1300, by_keyboard=False, env=None):
        url = f"http://localhost:{port}/sound/"
        settings = {**settings, "server": {"public_urls": [url]}, "history": {"path": "db"}}
        page = Page(browser := shared_browser(), by_keyboard)
        page.url, page.restart = url, lambda: listen("--port", upstream_port, settings=settings, env=env)
        listener = page.restart()
        listener.until(lambda: listener.port)
        running(nginx(tmp_path, port, upstream_port))
        running(ExitStack()).callback(browser.get, "about:blank")
        resize(browser, width, 800)
        browser.get_log("browser")
        browser.get(url.rstrip("/"))
        return page, listener

    return open_page


def test_from_the_login_to_a_clip_and_the_logout(visit):
    streams = {NAME: {"ingest": True, **ALWAYS}}
    page, listener = visit({"streams": streams, "clips": {"folder": "clips", "max_seconds": 1}}, 390, env=TOKEN)
    browser = page.browser
    page.find("input").send_keys("barley\n")
    page.shows("p", "not the token")
    page.find("input").send_keys("sesame\n")
    page.shows(".stream h2", NAME)
    browser.get_log("browser")
    assert [(cookie["path"], cookie["httpOnly"]) for cookie in browser.get_cookies()] == [("/sound", True)]

    with listener.sender(NAME) as sender:
        wait_for(lambda: listener.metric("clients") == 2)
        sender.send(sounds.demo().tobytes())
        page.shows("#now .what", "speech")
        for selector in ("#now .what", ".sounding"):
            assert page.script("return arguments[0].scrollWidth <= arguments[0].clientWidth", page.find(selector))
        wait_for(lambda: page.script(COUNT_COLOURS, 100) > 30)
    page.shows(".state", "idle")
    assert not browser.find_elements("css selector", "[data-state=lost], main b, main img")
    browser.refresh()
    page.shows("#events .where", NAME)
    page.press(".has-clip .play")
    wait_for(lambda: page.script("return document.querySelector('.event audio').currentTime > 0"))
    assert page.find(".event [download]").get_attribute("download").startswith(f"{datetime.now():%Y-%m-%d}_")
    assert "_speech_" in page.find(".event [download]").get_attribute("download")
    assert page.script("return document.documentElement.scrollWidth") == 390
    assert page.find("[name=clear]").value_of_css_property("opacity") != "1"
    fetched = page.script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(url.startswith(page.url) for url in fetched)
    assert not [entry for entry in browser.get_log("browser") if "favicon" not in entry["message"]]

    (cookie,) = browser.get_cookies()
    page.press("#log-out")
    page.find("input[type=password]")
    assert listener.get("/history", {"Cookie": f"{cookie['name']}={cookie['value']}"}).status == 401


@pytest.mark.parametrize(("width", "by_keyboard"), [(1300, True), (390, False)])
def test_correcting_adjusting_and_teaching(visit, width, by_keyboard):
    settings = {"streams": {NAME: {"ingest": True, "timeout": 60}}, "clips": {"folder": "clips"}}
    page, listener = visit(settings, width, by_keyboard)
    wait_for(lambda: listener.metric("clients") == 2)
    listener.push(NAME, scene())
    page.until(lambda: {"dog", "speech"} <= set(page.find("canvas").get_attribute("data-lanes").split(",")))
    folded = page.find("canvas").size["height"]
    page.press(".lanes")
    assert page.find("canvas").size["height"] > folded + 200
    page.press(".lanes")

    page.type("#filter [name=label]", "dog")
    page.until(lambda: set(page.texts(".event .label")) == {"dog"} and page.browser.current_url.endswith("?label=dog"))
    page.press(".event [value=wrong]")
    page.shows("#toast", "no longer raise dog")
    mark = len(listener.messages)
    listener.push(NAME, scene(0.4, seed=2))
    assert not matching(listener.messages[mark:], label="dog")
    page.press("#newer")
    page.shows(".held-back .reason", "like one marked wrong")
    page.press("#verdicts summary")
    page.press("#verdicts li button")
    page.shows("#verdicts summary", "0 verdicts")
    page.until(lambda: not page.texts(".event[data-verdict=wrong]"))

    page.press(".adjust")
    page.type("#adjust [name=label]", "dog")
    page.type("#adjust [name=threshold]", "1")
    dogs = len(matching(listener.messages, type="offset", label="dog"))
    page.shows(".preview", f"dropped {dogs} of the last week's {dogs} event")
    page.press("#adjust [name=muted]")
    page.type("#adjust [name=masking]", "speach\n")
    page.shows("#adjust .error", "did you mean speech")
    page.type("#adjust [name=masking]", "speech\n")
    page.shows(".overrides", "dog: not while speech")
    for left in (2, 1, 0):
        page.press(".overrides button")
        page.until(lambda left=left: len(page.texts(".overrides li")) == left)
    for state in ("paused", "connecting"):
        page.press(".pause")
        page.shows(".state", state)

    heard = listener.metric("audio_seconds_total")
    with listener.sender(NAME) as sender:
        sender.send((in_room(chime()) * 32_767).astype(np.int16).tobytes())
        wait_for(lambda: listener.metric("audio_seconds_total") > heard + 4.9)
        page.press(".teach")
        page.type("#teach [name=label]", "bell" if by_keyboard else "rex")
        if by_keyboard:
            page.press("#teach .pair button")
        else:
            page.press("#teach summary")
            page.press("#teach .clips input")
            page.press("#teach [name=fromClips]")
        page.shows("#teach .outcome", "It now listens for")
    page.shows(".overrides", "taught from 1 clip")
    assert not [entry for entry in page.browser.get_log("browser") if "Failed to load" not in entry["message"]]


def test_finding_yesterdays_events_among_hundreds(visit, tmp_path):
    noon = (datetime.now().replace(hour=12, minute=0, second=0) - timedelta(days=1)).timestamp()
    write_history(tmp_path / "db", [("hall", ("dog", "cat")[at % 2], noon - 600 * at - 1, 700) for at in range(300)])
    page, listener = visit({"streams": {"hall": {"ingest": True, "threshold": 0, "labels": "dog,cat,cough,knock"}}})
    page.shows(".day", "Yesterday")
    for _ in range(45):  # which pushes rows off the end of the list
        listener.push("hall", sounds.noise(0.5).tobytes())
    page.until(lambda: len(page.texts(".event")) == 200)
    while page.find("#older").is_displayed():
        count = len(page.texts(".event"))
        page.press("#older")
        page.until(lambda count=count: len(page.texts(".event")) > count or not page.find("#older").is_displayed())
    assert (len(page.texts(".event")), page.texts(".event.open")) == (480, [])
    assert page.texts(".day")[:2] == ["Today", "Yesterday"]

    page.press("[name=by][value=day]")
    page.until(lambda: len(page.texts(".bars button")) == 30)
    page.press(".bars button:nth-last-child(2)")
    page.until(lambda: page.texts(".day") == ["Yesterday"] and len(page.texts(".bars button")) < 30)
    page.press(".bars button:enabled")
    page.until(lambda: len(page.texts(".event")) == 6)
    page.type("#filter [name=label]", "cat")
    page.browser.refresh()
    page.until(lambda: page.texts(".event .label") == ["cat"] * 3)
    page.browser.back()
    page.until(lambda: len(page.texts(".event")) == 6)
    page.browser.get(f"{page.url}?event={7:032x}")
    page.find(f".event[data-id='{7:032x}']")
    assert len(page.texts(".event")) == 1
    page.browser.get(f"{page.url}?verdict=maybe")
    page.shows("#history-note", "could not be read: there is no verdict")


def test_an_outage_is_shown_and_costs_the_reader_nothing(visit, running, tmp_path):
    write_history(tmp_path / "db", [("hall", "dog", time.time() - 60 * at - 60, 1) for at in range(80)])
    streams = {"hall": {"ingest": True, **ALWAYS}}
    page, first = visit({"streams": streams, "clips": {"folder": "clips", "max_seconds": 1}}, 390)
    hum_into(running(first.sender("hall")))
    page.find(".event.open.has-clip")
    page.press("#older")
    page.until(lambda: len(page.texts(".event")) == 81)
    first.process.kill()
    page.shows(".event .length", "end unknown")
    page.press(".has-clip .play")
    page.shows("#toast", "cannot be reached")
    assert page.find(".has-clip .play").is_enabled()
    page.script("arguments[0].scrollIntoView({block: 'center'})", row := page.find(".event:nth-last-child(10)"))
    ActionChains(page.browser).move_to_element(row).perform()
    top = "return arguments[0].getBoundingClientRect().top"
    assert (0 <= page.script(top, page.find("#summary")) < 50, page.texts("#now .what")) == (True, ["unknown"])
    page.shows("#summary", "Offline")

    place, second = page.script(top, row), page.restart()
    second.push("hall", sounds.noise(1).tobytes())
    page.shows("#newer", "1 new event")
    page.shows(".event .length", "crash")
    assert (len(page.texts(".event")), page.script(top, row)) == (81, pytest.approx(place, abs=1))


def test_a_browser_is_a_microphone_through_a_restart_until_its_track_ends(visit):
    page, first = visit({"streams": {"hall": {"ingest": True, "timeout": 30}}})
    page.script("""
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wanted) => (window.microphone = await open(wanted));""")
    with first.sender("hall"):
        page.press(".send")
        page.shows(".send-note", "Refused: this stream has a sender already")
    first.expect(detail="the sender left")
    page.press(".send")
    wait_for(lambda: first.metric("audio_seconds_total") > 0.3)
    first.finish(signal.SIGTERM)
    page.shows(".send-note", "trying again")
    second = page.restart()
    wait_for(lambda: second.metric("audio_seconds_total") > 0.3)
    page.script("microphone.getTracks()[0].stop()")
    page.shows(".send-note", "unplugged")
    second.expect(detail="the sender left")
