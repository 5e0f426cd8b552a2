"""The forms of a page, sent as a browser or the editor's script sends them."""

import json
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSENT = ("checkbox", "radio", "file", "submit")


@dataclass
class Form:
    """`values` is what a browser would send untouched. Each button is its URL and what it adds."""

    url: str
    html: str  # of its page
    values: dict = field(default_factory=dict)
    buttons: dict = field(default_factory=dict)
    files: list = field(default_factory=list)  # the names of its file fields
    actions: list = field(default_factory=list)  # of a list, and the keys of the rows that they can apply to
    rows: list = field(default_factory=list)

    @property
    def ticket(self):
        return self.values.get("fluxo.form", [""])[0]

    def send(self, client, button=None, **typed):
        url, pressed = self.buttons[button] if button else (self.url, {})
        return client.post(url, self.values | pressed | typed)


@dataclass
class Editor:
    url: str
    html: str
    ticket: str
    loaded: dict

    def send(self, client, slug="", **changed):
        body = {"slug": slug, "base": self.loaded["base"], "definition": self.loaded["definition"] | changed}
        return client.post(self.url, body, "application/json", headers={"Fluxo-Ticket": self.ticket})


class Forms(HTMLParser):
    """The forms that post, and the editor if the page has one."""

    def __init__(self, response):
        super().__init__()
        self.url, self.all, self.editor = response.wsgi_request.get_full_path(), [], None
        self._form, self._open, self._select, self._label = None, {}, {}, None
        self._by_id, self._html = {}, response.content.decode()
        self.feed(self._html)

    def with_button(self, label):
        return next(form for form in self.all if label in form.buttons)

    def press(self, client, label, **typed):
        return self.with_button(label).send(client, label, **typed)

    def handle_starttag(self, tag, attrs):
        found = dict(attrs)
        if "data-editor" in found:
            self.editor = Editor(self.url, self._html, found["data-ticket"], json.loads(found["data-editor"]))
        if tag == "form" and found.get("method", "").lower() == "post":
            self._form = Form(urljoin(self.url, found.get("action") or ""), self._html)
            self.all.append(self._form)
            self._by_id[found.get("id")] = self._form
        elif tag == "button" and (self._form or found.get("form", "") in self._by_id):
            if found.get("type", "submit") == "submit":
                self._open, self._label = found, ""
        elif self._form and "disabled" not in found:
            self._control(tag, found)

    def _control(self, tag, found):
        values, name = self._form.values, found.get("name")
        if tag == "select":
            self._select = found
        elif tag == "option" and (name := self._select.get("name")):
            if name == "action" and found.get("value"):
                self._form.actions.append(found["value"])
            if "selected" in found or not ("multiple" in self._select or name in values):
                others = values.get(name, []) if "multiple" in self._select else []
                values[name] = [*others, found.get("value", "")]
        elif tag == "textarea":
            self._open, self._label = found, ""
        elif found.get("type") == "file":
            self._form.files.append(name)
        elif name == "_selected_action" and found.get("type") == "checkbox":
            self._form.rows.append(found["value"])
        elif tag == "input" and name and (found.get("type") not in _UNSENT or "checked" in found):
            values.setdefault(name, []).append(found.get("value") or "on" * ("checked" in found))

    def handle_data(self, data):
        if self._label is not None:
            self._label += data

    def handle_endtag(self, tag):
        if tag == "form":
            self._form = None
        elif tag == "textarea" and self._label is not None:
            self._form.values[self._open.get("name")], self._label = [self._label.removeprefix("\n")], None
        elif tag == "button" and self._label is not None:
            pressed = {self._open["name"]: self._open.get("value", "")} if "name" in self._open else {}
            form = self._form or self._by_id[self._open["form"]]
            url = urljoin(self.url, self._open["formaction"]) if "formaction" in self._open else form.url
            form.buttons.setdefault(" ".join(self._label.split()), (url, pressed))
            self._label = None


def forms_of(client, url):
    return Forms(client.get(url, follow=True))
