from django.http import HttpRequest, HttpResponse

from fluxo.console import attention
from fluxo.console.pages import page
from fluxo.console.site import current_organization, site
from fluxo.core.access import may
from fluxo.core.models import Role
from triggers.console import failures
from triggers.console.charts import chart_of
from triggers.console.plots import Plots
from triggers.models import Alarm, Event, Trigger
from triggers.monitoring.health import health_of, problem_of, with_health
from triggers.oauth.attention import refusals

_SHOWN = 10
_CAUSES_SHOWN = 5
_HOURS = 48


@site.page("", "index")
def overview(request: HttpRequest) -> HttpResponse:
    if (organization := current_organization(request)) is None:
        return page(request, "triggers/overview.html", "Overview")
    triggers = Trigger.objects.filter(organization=organization, removed_at=None)
    alarms = list(Alarm.objects.filter(organization=organization, ended_at=None).select_related("trigger"))
    alarmed = {alarm.trigger_id for alarm in alarms}
    healths = [
        (each, health_of(each), problem_of(each)) for each in with_health(triggers).defer("definition")
    ]
    events = Event.objects.filter(organization=organization).defer("item", "trace", "envelope")
    return page(
        request,
        "triggers/overview.html",
        "Overview",
        has_begun=Trigger.objects.filter(organization=organization).exists(),
        chart=chart_of(organization.pk, _HOURS),
        refusals=list(refusals(organization)),
        may_connect=may(request.user, Role.MANAGE, organization.pk),
        alarms=alarms,
        ailing=[row for row in healths if row[1] not in ("ok", "disabled") and row[0].pk not in alarmed][
            :_SHOWN
        ],
        notices=attention.notices(organization),
        plots=Plots(organization.pk, by_day=request.GET.get("per") == "day"),
        events=events.prefetch_related("trigger").order_by("-key")[:_SHOWN],
        **failures.summary(request, organization, _CAUSES_SHOWN),
    )
