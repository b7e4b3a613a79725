import pytest
from playwright.sync_api import expect

from tests import jupyterlab


@pytest.fixture
def page(tmp_path):
    with jupyterlab.browser() as browser, jupyterlab.lab(tmp_path) as address:
        page = browser.new_page(viewport={"width": 1300, "height": 1100})
        page.goto(f"{address}/?token=test")
        yield page


def test_the_constraint_vanishes_and_comes_back(page):
    jupyterlab.run_all(page)  # `refmem lab` lands on lesson 00.
    inspector = page.locator(".refmem-panel", has_text="Budget (tokens)")

    def see(constraint, choice):
        expect(inspector).to_contain_text(constraint)
        expect(inspector.locator(".refmem-answer")).to_contain_text(f"on the {choice}")

    see("✓ Present", "staging")
    inspector.get_by_label("drop turn 2", exact=True).check()
    see("✗ Gone", "production")
    inspector.get_by_label("drop turn 2", exact=True).uncheck()
    see("✓ Present", "staging")

    handle = inspector.get_by_role("slider")
    handle.hover()
    page.mouse.down()
    page.mouse.move(handle.bounding_box()["x"] - 120, handle.bounding_box()["y"], steps=8)
    page.mouse.up()
    see("✗ Gone", "production")

    inspector.get_by_label("pin turn 2", exact=True).press("Space")
    see("✓ Present", "staging")
    budget = round(float(handle.get_attribute("aria-valuenow")))
    handle.press("ArrowLeft")
    expect(inspector).to_contain_text(f"of {budget - 1} tokens")

    inspector.get_by_label("Your turn").fill("<b>$5 or $6</b>")
    inspector.get_by_role("button", name="Add turn").click()
    expect(inspector.locator(".refmem-turn").nth(13)).to_contain_text("<b>$5 or $6</b>")
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
