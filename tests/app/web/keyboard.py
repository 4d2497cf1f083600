"""Chromium, worked by the keyboard alone."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

_MAX_TABS = 150


class Keyboard:
    def __init__(self, page):
        self.page = page

    def reach(self, control):
        expect(control).to_be_visible()
        element = control.element_handle()
        for _ in range(_MAX_TABS):
            if element.evaluate("control => control.contains(document.activeElement)"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    def type(self, label, text):
        """Into a box, or to pick from a list."""
        self.reach(self.page.get_by_label(label, exact=True))
        self.page.keyboard.type(text)

    def tick(self, label):
        self.reach(self.page.get_by_role("checkbox", name=label))
        self.page.keyboard.press("Space")

    def choose_file(self, label, path):
        self.reach(self.page.get_by_label(label, exact=True))
        with self.page.expect_file_chooser() as chooser:
            self.page.keyboard.press("Space")
        chooser.value.set_files(path)

    def press(self, name, role="button"):
        self.reach(self.page.get_by_role(role, name=name, exact=True))
        self.page.keyboard.press("Enter")

    def follow(self, name):
        self.press(name, "link")

    def arrive(self, heading):
        """Wait for a page, and hold it to the standard of them all."""
        expect(self.page.get_by_role("heading", name=heading).first).to_be_visible()
        self.page.wait_for_load_state()
        found = Axe().run(self.page).response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, [(each["id"], each["nodes"][0]["html"]) for each in serious]
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "it scrolls sideways"
