"""Headless Chromium, which reaches nothing but the files that it is given."""
import contextlib
import os
import shutil
import tempfile

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from product import environment

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         "--window-size=1100,900"]


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        self.driver.get(path.as_uri())
        assert not self.driver.get_log("browser")  # such as a breach of the page's policy
        return self

    def each(self, selector, expression):
        """A JavaScript expression's value for each element `e`."""
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map(e => ({expression}))",
            selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent.trim()")

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def rows(self, table):
        return self.each(f"table.{table} tbody tr", "[...e.cells].map(c => c.textContent.trim())")


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        for flag in FLAGS + [f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        service = Service(shutil.which("chromedriver"), env=environment())
        with webdriver.Chrome(service=service, options=options) as driver:
            yield Browser(driver)
