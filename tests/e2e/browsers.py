"""Drives headless Chromium and Firefox through WebDriver. They open only local files, and can resolve no name.

As a script, it prints what opening a page and one step of zoom cost in Chromium: browsers.py PAGE.html"""
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from beds import DEPS, missing, sanitizer
from viewers import time_ns, tool

try:
    from selenium import webdriver
    from selenium.webdriver import ActionChains
except ImportError:
    webdriver = None

PATIENCE_S = 60
ENTER, ESCAPE, DOWN = "\ue007", "\ue00c", "\ue015"  # WebDriver's codes

# With the older spelling ~NOTFOUND, Chromium still probes whether it has a route to the internet.
CHROMIUM_OPTIONS = [
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage", "--lang=en-US",
    "--host-resolver-rules=MAP * ^NOTFOUND", "--no-proxy-server", "--disable-background-networking", "--no-pings",
    "--disable-component-update", "--disable-quic", "--disable-sync", "--disable-smooth-scrolling"]
FIREFOX_SETTINGS = {
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True, "app.normandy.enabled": False, "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False, "browser.region.update.enabled": False, "dom.push.enabled": False,
    "toolkit.telemetry.enabled": False, "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False, "datareporting.usage.uploadEnabled": False,
    # Scroll bars take room, as on most desktops, and the page's errors reach the driver's log.
    "widget.gtk.overlay-scrollbars.enabled": False, "devtools.console.stdout.content": True,
    "general.smoothScroll": False, "fission.autostart": False, "dom.ipc.processPrelaunch.enabled": False}


def start_chromium(log):
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for option in CHROMIUM_OPTIONS + ["--no-sandbox"] * (os.getuid() == 0):
        options.add_argument(option)
    service = webdriver.chrome.service.Service(tool("chromedriver"), log_path=str(log))
    return webdriver.Chrome(options=options, service=service)


def start_firefox(log):
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox-esr")
    options.ignore_local_proxy_environment_variables()
    options.add_argument("--headless")
    for name, value in FIREFOX_SETTINGS.items():
        options.set_preference(name, value)
    driver = shutil.which(DEPS / "geckodriver/bin/geckodriver") or tool("geckodriver")
    service = webdriver.firefox.service.Service(str(driver), log_path=str(log))
    return webdriver.Firefox(options=options, service=service)


class Browser:
    """One tab. The browser starts with the first page, so a sanitizer's build makes its pages and stops there."""

    def __init__(self, name, folder):
        self.name, self.log, self.driver, self.size, self.log_read = name, folder / f"{name}.log", None, None, 0
        self.visits = itertools.count()

    def start(self):
        if sanitizer():
            pytest.skip("the page was made, and a browser would show nothing new under a sanitizer")
        if not webdriver:
            missing("python3-selenium")
        self.driver = self.driver or {"chromium": start_chromium, "firefox": start_firefox}[self.name](self.log)

    def quit(self):
        if self.driver:
            self.driver.quit()

    def open(self, path, address="", width=1280):
        """Each visit has a query of its own, so that the page loads anew and Back leaves it."""
        self.start()
        self.run("if (location.protocol === 'file:') sessionStorage.clear()")
        if self.size != width:
            self.driver.set_window_size(width, 950)
            self.size = width
        # Firefox's driver does not wait for a page whose address has the same # part as the one before.
        if address and self.run("return location.hash") == address:
            self.driver.get("about:blank")
        self.driver.get(f"{path.as_uri()}?{next(self.visits)}{address}")
        self.painted()
        assert self.all("main"), self.faults()

    def faults(self):
        """What the page logged since the last call, and whatever it tried to load."""
        if not self.driver:
            return []
        if self.name == "chromium":
            logged = [entry["message"] for entry in self.driver.get_log("browser")]
        else:
            text = self.log.read_text(errors="replace")
            logged, self.log_read = re.findall(r"JavaScript \w+: file:.*", text[self.log_read:]), len(text)
        return logged + self.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")

    def screenshot(self, name):
        if self.driver and "ZEPROF_SCREENSHOTS" in os.environ:
            self.driver.save_screenshot(f"{os.environ['ZEPROF_SCREENSHOTS']}/{name}.png")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def painted(self):
        self.run("return new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return result

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector, text=""):
        """The first match that contains the text, scrolled into view."""
        found = self.run("""const node = [...document.querySelectorAll(arguments[0])]
                              .find((node) => node.textContent.includes(arguments[1]));
                            node?.scrollIntoView({ block: "center" });
                            return node""", selector, text)
        assert found, f"no {selector} with {text!r}"
        return found

    def texts(self, selector):
        """Of the matches that are not hidden."""
        return self.run("""return [...document.querySelectorAll(arguments[0])]
                             .filter((node) => node.checkVisibility()).map((node) => node.textContent)""", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def cells(self, selector):
        return self.run("""return [...document.querySelectorAll(arguments[0])]
                             .map((row) => [...row.children].map((cell) => cell.textContent))""", selector)

    def table(self, selector):
        """The rows of the first table in a part of the page, each as a dictionary by heading."""
        headings, *rows = self.run("""return [...document.querySelector(arguments[0] + " table").rows]
                                        .map((row) => [...row.cells].map((cell) => cell.textContent))""", selector)
        return [dict(zip(headings, row)) for row in rows]

    def box(self, element):
        """In the window."""
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", element)

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def mouse(self, *steps):
        """Each step is a point to move to, "down" or "up"."""
        chain = ActionChains(self.driver, duration=0)
        pointer = chain.w3c_actions.pointer_action
        for step in steps:
            if isinstance(step, str):
                getattr(pointer, f"pointer_{step}")()
            else:
                pointer.move_to_location(*map(round, step))
        chain.perform()
        self.painted()


class ReportBrowser(Browser):
    """A browser that knows the parts of zeprof's page."""

    def address(self):
        return self.run("return location.hash")

    def dialog_title(self):
        return self.text("dialog[open] h2")

    def tiles(self, selector):
        """The value and the note of each large figure, by its name."""
        return {name: rest for name, *rest in self.cells(f"{selector} .tiles > div")}

    def is_dark(self):
        colour = self.run("return getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 50

    def view_ns(self):
        """The start and the length of what the timeline has in view."""
        length, start = self.text("#timeline .position").split(" from ")
        return time_ns(start), time_ns(length)

    def lane(self, title):
        """Scrolls to a lane, and returns a function from a share of its width to a point."""
        name = self.box(self.find("#timeline .lanes > div", title))
        chart = self.box(self.all("#timeline .u-over")[0])
        return lambda share: (chart["x"] + share * chart["width"], name["y"] + name["height"] / 2)


def measure(browser, path):
    browser.open(path)
    ready_ms = browser.until(lambda: browser.run(
        "return performance.getEntriesByName('first-contentful-paint')[0]?.startTime"))
    browser.driver.execute_cdp_cmd("Performance.enable", {})
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    zoom_ms = browser.run("""const start = performance.now();
                             document.querySelector("[aria-label='Zoom in']").click();
                             return new Promise((done) => requestAnimationFrame(() =>
                               requestAnimationFrame(() => done(performance.now() - start))))""")
    cpu_s, = (metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
    return {"ready_ms": ready_ms, "cpu_ms": 1000 * cpu_s, "zoom_ms": zoom_ms}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        chromium = Browser("chromium", Path(scratch))
        try:
            print(json.dumps(measure(chromium, Path(sys.argv[1]).resolve())))
        finally:
            chromium.quit()
