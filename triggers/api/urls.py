from fluxo.api.base import route
from triggers.api import deploying, history, insight, polling, triggers

urlpatterns = [
    route("triggers", triggers.TriggerList),
    route("triggers/<str:slug>", triggers.TriggerDetail),
    route("triggers/<str:slug>/fire", triggers.TriggerFire),
    route("triggers/<str:slug>/enable", triggers.TriggerEnable),
    route("triggers/<str:slug>/disable", triggers.TriggerDisable),
    route("triggers/<str:slug>/state", polling.PollState),
    route("triggers/<str:slug>/reset", polling.PollReset),
    route("triggers/<str:slug>/explain", insight.Explain),
    route("triggers/<str:slug>/test", insight.Test),
    route("triggers/<str:slug>/backtest", insight.Backtest),
    route("explain", insight.Search),
    route("apply", deploying.Apply),
    route("export", deploying.Export),
    route("alarms", insight.AlarmList),
    route("trigger-runs", history.TriggerRunList),
    route("trigger-runs/<uuid:key>", history.TriggerRunDetail),
    route("trigger-runs/<uuid:key>/retry", history.TriggerRunRetry),
    route("trigger-runs/<uuid:key>/abort", history.TriggerRunAbort),
    route("events", history.EventList),
    route("events/replay", insight.ReplayMany),
    route("events/<uuid:key>/replay", insight.ReplayOne),
    route("events/<uuid:key>", history.EventDetail),
    route("events/<uuid:key>/start", history.HeldStart),
    route("events/<uuid:key>/cancel", history.HeldCancel),
]
