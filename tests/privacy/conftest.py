import time

import pytest

from tests.privacy.rig import History


@pytest.fixture
def history(tmp_path):
    """In a zone far from UTC, whose clocks go forward on 8 March 2026."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "PST8PDT,M3.2.0,M11.1.0")
        time.tzset()
        yield History(tmp_path)
    time.tzset()
