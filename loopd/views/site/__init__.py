"""The failure browser: a static site, whose pages are in `static/` and whose data are script files."""
