import os

import pytest


def unavailable(reason):
    """Users may lack the data, the models or a browser. CI has them, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
