import os
import shutil

import pytest


def unavailable(reason):
    """Users may lack the data, the models or a browser. CI has them, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def chromium_program():
    """The headless shell is the same engine, and opens a page in half the time."""
    names = ("chromium-headless-shell", "chromium", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None) or unavailable(
        "Chromium is not installed"
    )
