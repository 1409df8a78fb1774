"""A page object for the HTML report."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from flowx_rules.reports.html.page import render_html_report
from flowx_rules.reports.model import ReportModel

WIDTHS = (800, 1400)
_NAVIGATE = """(fragment) => location.hash === fragment || new Promise((resolve) => {
    addEventListener("hashchange", () => resolve(), { once: true });
    location.hash = fragment;
})"""


def write_report(analysis, path, insights=None):
    path.write_text(render_html_report(ReportModel(analysis, insights)))
    return path


class ReportPage:
    """Opens a report from disk. `errors` collects script errors, console messages and requests for other URLs."""

    def __init__(self, browser, path, width=1400, fragment=""):
        self.page = browser.new_page(viewport={"width": width, "height": 800})
        self.page.set_default_timeout(15_000)
        self.errors = []
        self.page.on("pageerror", self._record_error)
        self.page.on("console", lambda message: self._record_error(message.text))
        self.page.on("request", lambda request: self._record_request(request.url, path.as_uri()))
        self.page.goto(path.as_uri() + fragment)
        self.page.wait_for_selector("#tabs a")
        self.panel = self.page.locator("#panel")
        self.search_box = self.page.get_by_role("combobox", name="Search")
        self.search_results = self.page.locator("#search-results")

    def _record_error(self, error):
        self.errors.append(error)

    def _record_request(self, url, report_url):
        if not url.startswith((report_url, "data:")):
            self.errors.append(url)

    def close(self):
        self.page.close()
        assert self.errors == []

    def show_view(self, view, **parameters):
        query = f"?{urlencode(parameters, doseq=True)}" if parameters else ""
        self.page.evaluate(_NAVIGATE, f"#/{view}{query}")

    def wait_for_navigation(self, action):
        """Run `action`, and wait until the view that it navigates to is rendered."""
        self.page.evaluate("() => { window.rendered = new Promise((resolve) => (onhashchange = () => resolve())); }")
        action()
        self.page.evaluate("window.rendered")

    def follow_link(self, locator):
        self.wait_for_navigation(locator.first.click)

    def go_back(self):
        self.wait_for_navigation(self.page.go_back)

    def toggle_filter(self, label):
        self.follow_link(self.page.get_by_label(label, exact=True))

    def open_search_result(self, query):
        self.search_box.fill(query)
        self.wait_for_navigation(lambda: self.search_box.press("Enter"))

    def get_fragment(self):
        return self.page.evaluate("location.hash")

    def get_card(self, title):
        return self.page.locator(".card-header", has=self.page.locator("b").get_by_text(title, exact=True)).locator(
            ".."
        )

    def get_card_titles(self):
        return set(self.page.locator("#content .card-header b").all_text_contents())

    def get_edge(self, label_prefix):
        return self.page.locator(f'.edge[aria-label^="{label_prefix}"]')

    def get_section(self, title):
        return self.panel.locator(f'[data-section="{title}"]')

    def get_figure(self, label):
        return (
            self.panel.locator(".figures div", has=self.page.get_by_text(label, exact=True)).locator("dd").inner_text()
        )

    def get_column_texts(self, title):
        index = self.page.locator("th").all_text_contents().index(title)
        return self.page.locator(f"tbody td:nth-child({index + 1})").all_text_contents()

    def assert_heading(self, text):
        expect(self.panel.locator("h2")).to_have_text(text)
