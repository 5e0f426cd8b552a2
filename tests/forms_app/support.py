"""Forms as a browser fills them in."""

import re
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.documents import LOG_STEPS

FORM = "/organizations/acme/forms/claim"
GROUPS = {"Employees": {}, "Approvers": {}}
PARAMETERS = {"Name": {"type": "Text"}, "Amount": {"type": "Number", "minimum": 0}}


def form_trigger(to="flow", **more):
    submitters = {"submitters": {"groups": ["Employees"]}}
    return {
        "kind": "form",
        "environment": "Production",
        "with": submitters,
        "routes": [{"workflow": to}],
    } | more


def define(fluxo, parameters=PARAMETERS, *, steps=LOG_STEPS, trigger=(), **workflow):
    """The form `claim`, for the group Employees."""
    return fluxo.apply(
        groups=GROUPS,
        workflows={"flow": {"parameters": parameters, "steps": steps, **workflow}},
        triggers={"claim": form_trigger(**dict(trigger))},
    )


def upload(content=b"%PDF", name="receipt.pdf", content_type="application/pdf"):
    return SimpleUploadedFile(name, content, content_type)


class Page(HTMLParser):
    """`values` is what a browser would send untouched; `errors` is the text beside each field."""

    def __init__(self, response):
        super().__init__()
        self.status, self.html = response.status_code, response.content.decode()
        self.values, self.errors, self.tags, self.links, self.text = {}, {}, [], [], ""
        self._open, self._select = {}, None
        self.feed(re.sub(r"<template>.*?</template>", "", self.html, flags=re.DOTALL))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self._open = found = dict(attrs) | {"tag": tag}
        self.tags.append(tag)
        if tag == "a" and "href" in found:
            self.links.append(found["href"])
        elif tag == "select":
            self._select = found["name"]
        elif tag == "option" and ("selected" in found or self._select not in self.values):
            self.values[self._select] = [found["value"]]
        elif tag == "input" and (
            found.get("type") not in ("checkbox", "radio", "file") or "checked" in found
        ):
            value = found.get("value", "on" if "checked" in found else "")
            self.values.setdefault(found.get("name", ""), []).append(value)

    def handle_endtag(self, tag):
        self._open = {}

    def handle_data(self, data):
        self.text += f" {data}"
        if self._open.get("tag") == "textarea":
            self.values[self._open["name"]] = [data.removeprefix("\n")]
        elif self._open.get("id", "").endswith("_error"):
            self.errors[self._open["id"].removesuffix("_error").split("-")[-1].removeprefix("id_")] = data

    def send(self, browser, to=FORM, **answers):
        """None unticks a box."""
        data = {name: value for name, value in (self.values | answers).items() if value is not None}
        return browser.post(to, data)


def visit(browser, url=FORM, language=None):
    return Page(browser.get(url, headers={"Accept-Language": language} if language else {}))


def submit(browser, **answers):
    """The address of the confirmation. Answers that were sent before are sent again on purpose."""
    response = visit(browser).send(browser, **answers)
    if b"You already sent these answers" in response.content:
        response = Page(response).send(browser)
    assert response.status_code == 302, Page(response).text
    return response.url
