import pytest

from tests.support.polled_api import PolledApi


@pytest.fixture
def api(fluxo):
    return PolledApi(fluxo)
