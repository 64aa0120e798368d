"""Headless Chromium."""

import os

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from support.service.servers import program, wait_for

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
)


def chromium(*flags):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, *flags, *(["--no-sandbox"] if is_root else [])):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def resize(browser, width, height, scale=1):
    metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


class Page:
    """Waits for the page, and works it with a pointer or with the keyboard alone."""

    def __init__(self, browser, by_keyboard=False):
        self.browser, self.by_keyboard = browser, by_keyboard

    def script(self, code, *arguments):
        return self.browser.execute_script(code, *arguments)

    def until(self, condition):
        return wait_for(condition, lambda: self.script("return document.body.innerText"))

    def find(self, selector):
        return self.until(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))[0]

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector
        )

    def shows(self, selector, text):
        wait_for(lambda: text in " ".join(self.texts(selector)), lambda: f"{selector}: {self.texts(selector)}")

    def focus(self, element):
        """By Tab alone, from wherever the focus is."""
        is_before = "return document.activeElement.compareDocumentPosition(arguments[0]) & 2"
        for _ in range(100):
            if self.browser.switch_to.active_element == element:
                return
            keys = ActionChains(self.browser, duration=0)
            if self.script(is_before, element):
                keys.key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
            else:
                keys.send_keys(Keys.TAB).perform()
        raise AssertionError("Tab does not reach it")

    def press(self, selector):
        self.until((element := self.find(selector)).is_displayed)
        if self.by_keyboard:
            self.focus(element)
            ActionChains(self.browser).send_keys(Keys.SPACE if element.tag_name == "input" else Keys.ENTER).perform()
        else:
            self.script("arguments[0].scrollIntoView({block: 'center'})", element)
            element.click()

    def type(self, selector, text):
        """In place of what is there. In a select, it chooses."""
        element = self.find(selector)
        if self.by_keyboard:
            self.focus(element)
        element.send_keys(*(() if element.tag_name == "select" else (Keys.CONTROL, "a", Keys.NULL)), text)
