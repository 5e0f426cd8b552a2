from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from fluxo.core.definitions import cache
from fluxo.notation import notation_of
from forms_app import widgets
from forms_app.access import Person
from forms_app.approvals.answering import waiting_for
from forms_app.models import Display
from forms_app.progress import progress_of
from forms_app.start_forms import drafts
from forms_app.start_forms.form import StartForm
from forms_app.views.base import for_people, page
from forms_app.views.submissions import sent_by

_LISTED = 6


@require_safe
@for_people
def dashboard(request: HttpRequest, person: Person) -> HttpResponse:
    cache.refresh()
    notation, waiting = notation_of(request), waiting_for(person)
    shown = [
        (each, StartForm(each.plan, each.layout, notation) if each.display == Display.FORM else None)
        for each in widgets.arranged(person.organizations)
        if each.display != Display.HIDDEN and not each.layout.closed_because and person.may_submit(each.plan)
    ]
    return page(
        request,
        "dashboard",
        organizations=list(person.organizations.values()),
        widgets=shown,
        reader=drafts.signed_id(person.user),
        approvals=list(waiting[:_LISTED]),
        approval_count=waiting.count(),
        submissions=progress_of(list(sent_by(person)[:_LISTED])),
    )
