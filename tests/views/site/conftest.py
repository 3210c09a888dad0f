import pytest
from playwright.sync_api import expect

from tests.support.site import chromium, firefox

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module", params=[chromium, pytest.param(firefox, marks=pytest.mark.long)])
def browser(request):
    with request.param() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """On a laptop's screen. An error of a script, or a request to the network, fails the test."""
    with browser.new_context(viewport={"width": 1366, "height": 768}, offline=True) as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda asked: asked.url.startswith(("file:", "data:")) or trouble.append(asked.url))
        yield page
        # In Firefox, Playwright adds a style for each screenshot, and the site's policy refuses it.
        assert [each for each in trouble if "blocked an inline style" not in str(each)] == []
