"""`triggers.sdk` keeps every name, with its parameters and members. test_package uses what Fluxo hands in."""

import inspect
from datetime import timedelta

import pytest

from tests.compatibility import facts
from triggers import sdk

MINUTE = timedelta(minutes=1)
# Parameters in their released order. Those after * go by keyword only, and those with ? may be left out.
CALLS = {
    "Action.execute": "self step",
    "Answer": "status headers body url moved_permanently?",
    "Answer.json": "self",
    "CredentialType.test": "self credential",
    "DeliveredKind.check": "self plan",
    "DeliveredKind.deliver": "organization trigger item * id?",
    "DeliveredKind.needs_credential": "self settings",
    "DeliveredKind.why_unwanted": "self plan item",
    "Delivery": "verdict reason run",
    "Found": "id item? ref? date? primed? unreadable? meta?",
    "Look.credential": "self",
    "Look.note": "self message",
    "LookFailed": "message * passing? retry_after?",
    "LookingKind.check": "self plan",
    "LookingKind.needs_credential": "self settings",
    "LookingKind.watches": "self plan",
    "LookingKind.why_unwanted": "self plan item",
    "OutboundError": "message * passing",
    "Page": "items? cursor? unlisted?",
    "Plan.credential": "self",
    "Problem": "path message is_warning?",
    "Reconnect": "message",
    "Source": "look",
    "Source.close": "self",
    "Source.load": "self found",
    "Source.pages": "self",
    "StepContext.credential": "self name",
    "StepContext.text": "self template",
    "StepContext.url": "self template",
    "StepContext.value": "self structure",
    "StepError": "message * passing? retry_after? output?",
    "connect": "host port timeout",
    "host_matches": "host patterns",
    "register": "cls",
    "request": "method url * headers? body? timeout? max_size? same_host_only?",
}


def members(value):
    """List the attributes of a class, and those that it declares for its instances."""
    declared = (name for base in getattr(value, "__mro__", ()) for name in inspect.get_annotations(base))
    return {*dir(value), *declared}


def test_no_name_or_member_is_lost():
    """The file is not recorded, because the classes also have members that are not part of the interface."""
    released = facts.read("sdk")
    assert set(released) - set(sdk.__all__) == set()
    assert [
        (name, lost) for name, own in released.items() if (lost := own - members(getattr(sdk, name)))
    ] == []


@pytest.mark.parametrize("name", CALLS)
def test_a_released_call_still_fits(name):
    owner, _, method = name.partition(".")
    signature = inspect.signature(getattr(getattr(sdk, owner), method) if method else getattr(sdk, owner))
    in_order, _, by_keyword = (part.replace("?", "").split() for part in CALLS[name].partition("*"))
    required = [word for word in CALLS[name].split() if word[-1] not in "?*"]

    for keywords in (required, in_order + by_keyword):
        signature.bind(**dict.fromkeys(keywords))
    assert list(signature.bind(*in_order, **dict.fromkeys(by_keyword)).arguments)[: len(in_order)] == in_order


def test_errors_keep_their_defaults_and_what_they_are_given():
    assert [sdk.LookFailed("No.").passing, sdk.Reconnect("No.").passing] == [True, False]
    assert (sdk.StepError("No.").passing, sdk.StepError("No.").retry_after) == (False, None)
    for passing in (True, False):
        assert sdk.OutboundError("No.", passing=passing).passing is passing
        for kind in (sdk.LookFailed, sdk.StepError):
            error = kind("No.", passing=passing, retry_after=MINUTE)
            assert (str(error), error.passing, error.retry_after) == ("No.", passing, MINUTE)
    assert issubclass(sdk.Reconnect, sdk.LookFailed)
    for kind in (sdk.CredentialError, sdk.Refused, sdk.Skipped, sdk.Unreadable):
        assert issubclass(kind, Exception) and str(kind("No.")) == "No."
    assert sdk.Refused(problem := sdk.Problem(("with", "url"), "No.")).problems == [problem]


def test_a_response_keeps_its_members(receiver):
    receiver.default = (503, {"n": 1}, {"Retry-After": "60"})
    response = sdk.request("GET", receiver.url)
    assert isinstance(response, sdk.Answer)
    assert (response.status, response.ok, response.passing, response.retry_after) == (
        503,
        False,
        True,
        MINUTE,
    )
    assert (response.body, response.text, response.json()) == (b'{"n": 1}', '{"n": 1}', {"n": 1})
    assert response.headers["retry-after"] == "60"
