"""Presses every button that the pages offer, and holds its form to the four guards.

A new form fails here until it has an effect, with what `TYPED` gives it, or is listed as one that only asks.
"""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.db import connection

from fluxo.console.site import SESSION_KEY
from fluxo.core.definitions import cache
from fluxo.core.definitions.apply import REMOVE, apply
from fluxo.core.definitions.sections import sections
from fluxo.core.models import Member
from forms_app.models import Approval
from tests.console.walk import shape, walk
from tests.forms_app.support import upload
from tests.support.documents import workflow
from tests.support.everything import FORM
from tests.support.forms import Forms, forms_of
from tests.support.product import Product

TIMER = {"schedule": {"every": "1h"}, "routes": [{"workflow": "zebra-book"}]}
PASSWORD = "a long new password"
# What is typed into a form, by a pattern for its name. For an editor, it is added to the definition.
TYPED = {
    r"environment/.* Save$": {"variables": {"new": 1}},
    r"credential/add/": {"value": "a new secret"},
    r"credential/\*/change/ Save$": {"hosts": ["*.example.com", "127.0.0.1"]},
    r"(datatype|collection)/.* Save$": {"description": "New"},
    r"channel/add/": {"environment": "Production"},
    r"channel/\*/change/ Save$": {"attributes": {"points": "Number", "new": "Text"}},
    r"item/.* Save$": {"value": "new"},
    r"workflow/add/": workflow(),
    r"trigger/add/": TIMER,
    r"(workflow|trigger|organization)/\*/change/ Save$": {"name": "New"},
    r"apitoken/add/": {"name": "new", "role": "view"},
    r"member/add/": {"username": "new", "first_name": "New", "email": "new@example.com", "role": "view"},
    r"member/\*/change/ Save": {"role": "operate", "first_name": "New", "email": "new@example.com"},
    r"user/add/": {"username": "new", "password1": PASSWORD, "password2": PASSWORD},
    r"user/\*/change/ Save": {"first_name": "New"},
    r"user/\*/password/": {"password1": PASSWORD, "password2": PASSWORD},
    r"contact/add/": {"id": "new"},
    r"contact/\*/ Save": {"attributes": '{"points": 7}'},
    r"/rename/": {"name": "renamed"},
    r"^/account ": {"first_name": "New"},
    r"/forms/": {"Amount": "5"},
}
ONLY_ASK = [
    r"^/admin/test/",
    r"/backtest/",
    r"/types/from-example/",
]
_NO_EFFECT = ("django_session", "core_receipt", "core_counter", "sqlite_sequence")
_LEAVING = re.compile(r"/(logout/|sign-out|switch/)$")


@dataclass
class Button:
    page: str
    url: str
    label: str
    action: str = ""  # of a list, on its first row

    @property
    def name(self):
        return f"{shape(self.url)[0]} {self.action or self.label}"

    @property
    def typed(self):
        return next((dict(own) for pattern, own in TYPED.items() if re.search(pattern, self.name)), {})

    def open(self, client):
        """Load the page anew, and return the form."""
        return self.find(forms_of(client, self.page))

    def find(self, page):
        if self.url == self.page and self.label == "Save" and page.editor:
            return page.editor
        forms = (form for form in page.all if form.buttons.get(self.label, [None])[0] == self.url)
        return next(forms, None)

    def press(self, client, form, typed):
        if hasattr(form, "loaded"):
            return form.send(client, "new", **typed)
        files = {name: upload(b"id\nnew\n", "new.csv", "text/csv") for name in form.files}
        if self.action:
            typed = {"action": self.action, "_selected_action": form.rows[:1]}
        return form.send(client, self.label, **files | typed)


def buttons_of(pages):
    """Return a button of each name."""
    found = {}
    for response in (pages[url] for url in sorted(pages) if "html" in pages[url]["Content-Type"]):
        page = Forms(response)
        own = [Button(page.url, page.url, "Save")] if page.editor else []
        for form in page.all:
            for label, (url, pressed) in form.buttons.items():
                actions = form.actions if "index" in pressed else [""]
                own += [Button(page.url, url, label, action) for action in actions]
        found = {each.name: each for each in own if not _LEAVING.search(each.url)} | found
    return list(found.values())


def stored():
    """Return every row, by table."""
    with connection.cursor() as cursor:
        tables = set(connection.introspection.table_names(cursor)) - set(_NO_EFFECT)
        return {table: set(cursor.execute(f"SELECT * FROM {table}").fetchall()) for table in tables}


def rows_in(organization):
    with connection.cursor() as cursor:
        query = "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table' AND c.name = 'organization_id'"
        return {
            table: cursor.execute(
                f"SELECT * FROM {table} WHERE organization_id = %s", [organization.pk]
            ).fetchall()
            for (table,) in cursor.execute(query).fetchall()
        }


def usable():
    """Return the names by which things can be used."""
    names = {
        (section.name, row.pk, row.slug)
        for section in sections
        for row in section.stored().filter(removed_at=None)
    }
    return names | set(Member.objects.values_list("pk", "user__username"))


def shown_by(form):
    if form is None or hasattr(form, "loaded"):
        return form and form.loaded["definition"]
    return {name: value for name, value in form.values.items() if not re.match(r"csrf|fluxo\.", name)}


def faults_of(button, client, other):
    mine, colleagues = button.open(client), button.open(client)
    if not mine.ticket:
        yield "has no ticket"
    session = client.session
    session[SESSION_KEY] = other.pk  # as a second tab does
    session.save()
    before, theirs, names = stored(), rows_in(other), usable()
    response = button.press(client, mine, button.typed)
    after = stored()
    if response.status_code >= 400 or rows_in(other) != theirs:
        yield f"did not go to the organization that its page showed ({response.status_code})"
    if after == before:
        if not any(re.search(pattern, button.name) for pattern in ONLY_ASK):
            yield "had no effect"
        return
    if names - usable() and not re.search("data-consequences|What uses it", mine.html):
        yield "removes or renames something without showing what uses it"
    button.press(client, mine, button.typed)
    if stored() != after:
        yield "has a second effect when it is sent again"
    elif shown_by(button.open(client)) not in (None, shown_by(colleagues)):
        button.press(client, colleagues, {})
        if stored() != after:
            yield "overwrites a newer save"


@pytest.fixture
def boss(everything):
    """Someone who may do all, in an organization that has something for every button, and none for a real host."""
    entries = {
        "credentials": {"zebra-mail": REMOVE},
        "triggers": {"zebra-inbox": REMOVE},
        "workflows": {"spare": workflow(publish=False)},
    }
    apply(everything.organization, entries, actor="test")
    client = everything.member("boss", "manage", groups=["Zebra approvers"])
    User.objects.filter(username="boss").update(is_superuser=True)
    return client


def pages_of(client):
    seen = Counter()

    def is_worth_it(url):
        path, query = urlsplit(url)[2:4]
        if query and not re.search(r"/(item|retry|replay|contact/add)/|=(timer|secret)$", url):
            return False
        seen[shape(path)] += 1
        return seen[shape(path)] <= (1 if "/change/" in path.removesuffix("/change/") + "/" else 12)

    start = ["/admin/", "/", FORM, f"/approvals/{Approval.objects.get().key}"]
    return walk(client, is_worth_it, start)[0]


@pytest.mark.once
def test_every_form_has_the_four_guards(everything, boss):
    other = Product(everything.folder, "other")
    other.simple()
    buttons, faults = buttons_of(pages_of(boss)), []
    with closing(sqlite3.connect(":memory:")) as snapshot:
        connection.connection.backup(snapshot)
        for button in buttons:
            found = list(faults_of(button, boss, other.organization))
            print(button.name, button.page, found)
            faults += [f"{button.name} {fault}" for fault in found]
            snapshot.backup(connection.connection)
            cache.forget()
    assert faults == []
    assert len(buttons) > 50
