"""The box on a webhook's page in the console."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone

from fluxo.console.panels import panel
from fluxo.console.scoped import has_role
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Role
from triggers.kinds.webhook import curl, keys, refusals, samples
from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.formats import MEDIA_TYPES
from triggers.kinds.webhook.kind import Webhook, url_of
from triggers.kinds.webhook.reading import reader_of
from triggers.pipeline import Plan


def sample_call(plan: Plan, url: str) -> Call:
    own = plan.settings
    call = Call(own.methods[0], {"content-type": MEDIA_TYPES[own.data_type]}, url=url)
    if call.method == "GET":
        return replace(call, query=samples.body_for(plan, "form"))
    return replace(call, body=samples.body_for(plan, own.data_type).encode())


@panel.register
def _how_to_call(kind: Webhook, plan: Plan, request: HttpRequest) -> str:
    reader, own, now = reader_of(plan), plan.settings, timezone.now()
    call = sample_call(plan, url := url_of(plan))
    context = {
        "plan": plan,
        "url": url,
        "curl": curl.command(own.auth, reader.sender, call),
        "misfits": reader.foreseen(reader.read(call, {}))[:3],
        "may_manage": has_role(request, Role.MANAGE),
        "not_stored": refusals.not_stored(plan.trigger.pk, now - timedelta(days=1), now),
        "limit": refusals.STORED_A_MINUTE,
    }
    with suppress(CredentialError):
        credential = plan.credential()
        ends = keys.overlap_ends(credential)
        context |= {"can_rotate": credential.type == "secret", "overlap_ends": ends and plan.clock(ends)}
    return render_to_string("webhook/panel.html", context, request)
