import pytest

from tests.forms_app.support import define


@pytest.fixture
def employee(fluxo):
    """The browser of someone who may submit the form `claim`."""
    define(fluxo)
    return fluxo.member("employee", groups=["Employees"])
