"""Photographs the solution in a report: python checks/picture.py REPORT PICTURE"""

import sys
from pathlib import Path

from browser import chromium

if __name__ == "__main__":
    report, picture = sys.argv[1:]
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1000, "height": 800})
        page.goto(Path(report).resolve().as_uri())
        page.locator("#solution .gallery").screenshot(path=picture)
