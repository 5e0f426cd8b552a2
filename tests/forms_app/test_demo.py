import re

import pytest
from django.contrib.auth.models import User

from triggers import demo

pytestmark = pytest.mark.once


def passwords():
    return dict(re.findall(r"Sign in as (\w+) with password (\S+)", "\n".join(demo.install())))


def test_the_demos_passwords_are_printed_once_and_keep_working(fluxo):
    first = passwords()
    assert list(first) == ["employee", "approver"] and len(set(first.values())) == 2
    assert passwords() == {}
    assert all(User.objects.get(username=name).check_password(each) for name, each in first.items())


def test_the_demo_leaves_an_existing_account_alone(fluxo):
    own = User.objects.create_user("approver", password="password")
    assert list(passwords()) == ["employee"]
    own.refresh_from_db()
    assert own.check_password("password") and not own.memberships.exists()
