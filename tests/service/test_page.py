"""The page, in Chromium, behind nginx under a sub-path."""

import signal

from selenium.webdriver.common.by import By

from support.service import sounds
from support.service.listener import ALWAYS
from support.service.servers import REPOSITORY, Server, free_port, wait_for
from tests.service.browser import chromium, resize

NAME = "<b>hall</b>, <img src=x> & co"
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


def test_from_the_login_to_a_clip_and_a_lost_connection(listen, running, tmp_path):
    port = free_port()
    settings = {
        "streams": {NAME: {"ingest": True, **ALWAYS}},
        "server": {"public_urls": [f"http://localhost:{port}/sound/"]},
        "clips": {"folder": "clips", "max_seconds": 1},
    }
    listener = listen(settings=settings, env={"STREAMSED_TOKEN": "sesame"})
    browser = running(chromium())
    running(nginx(tmp_path, port, listener.port))

    def find(selector):
        return wait_for(lambda: browser.find_elements(By.CSS_SELECTOR, selector), lambda: browser.page_source)[0]

    def shows(selector, text):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        wait_for(lambda: text in browser.execute_script(script, selector), lambda: browser.page_source)

    browser.get(f"http://localhost:{port}/sound")
    find("input").send_keys("barley\n")
    shows("p", "not the token")
    browser.get_log("browser")
    find("input").send_keys("sesame\n")
    shows(".stream h2", NAME)
    assert [(cookie["path"], cookie["httpOnly"]) for cookie in browser.get_cookies()] == [("/sound", True)]

    with listener.sender(NAME) as sender:
        wait_for(lambda: listener.metric("clients") == 2)
        sender.send(sounds.demo().tobytes())
        shows(".state", "live")
        shows(".sounding", "speech")
        wait_for(lambda: browser.execute_script(COUNT_COLOURS, 100) > 30)
    shows(".detail", "the sender left")
    browser.refresh()
    shows("#events .where", NAME)
    assert not browser.find_elements(By.CSS_SELECTOR, "main b, main img")
    find(".play:not([hidden])").click()
    wait_for(lambda: browser.execute_script("return document.querySelector('audio').currentTime > 0"))

    resize(browser, 360, 740)
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    heard = listener.metric("audio_seconds_total")
    find(".send").click()
    wait_for(lambda: listener.metric("audio_seconds_total") > heard + 0.5)
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(url.startswith(f"http://localhost:{port}/sound/") for url in fetched)
    assert not [entry for entry in browser.get_log("browser") if "favicon" not in entry["message"]]

    listener.finish(signal.SIGTERM)
    shows("#problems", "connection to streamsed is down")
