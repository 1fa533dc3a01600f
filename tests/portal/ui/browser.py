"""What a person does in the portal's pages."""

from playwright.sync_api import expect

from tests.support.people import PASSWORD

PATIENCE = 90_000


def log_in(page, server, name, password=PASSWORD):
    page.context.clear_cookies()
    page.goto(server.portal_url)
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(password)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
