"""Steps on the review page."""

from browsing import download, each

TILES = "#sections .tile"


def paths(page):
    return each(page, TILES, "node.dataset.path")


def states(page):
    return each(page, TILES, "node.dataset.decision")


def decided(page):
    return {path: state for path, state in zip(paths(page), states(page), strict=True) if state}


def says(page, path):
    """The outcome as the photo's tile words it."""
    return page.get_attribute(f'{TILES}[data-path="{path}"] .outcome', "title")


def button(page, path, action):
    return page.locator(f'{TILES}[data-path="{path}"] [data-do="{action}"]')


def count_shown(page):
    return sum(int(text.replace(",", "")) for text in each(page, "#sections h2 small"))


def summary(page):
    """Each class's count before and after."""
    cells = "[node.cells[0].title, +node.cells[1].textContent, +node.cells[2].textContent]"
    return {name: (before, after) for name, before, after in each(page, "#result-classes tbody tr", cells)}


def name_class(page, name):
    page.fill("#class-name", name)
    page.keyboard.press("Enter")


def save(page, path):
    download(page, "#save", path)
    page.click("#next [data-close]")
    return path


def rows(page):
    """Of the file that Save would write."""
    return page.evaluate("decisionsFile()").splitlines()[1:]
