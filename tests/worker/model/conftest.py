import io
import json

import pytest

from loopd.worker import report


@pytest.fixture(autouse=True)
def reported():
    """The lines that the test has reported, in the place of the route child."""
    report.send_to(io.BytesIO())
    report.send_to(sink := io.BytesIO())
    yield lambda: [json.loads(line) for line in sink.getvalue().splitlines()]
    report.send_to(None)
