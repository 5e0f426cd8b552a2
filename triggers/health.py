from triggers.models import Trigger

HEALTHS = ("ok", "failing", "silent", "waiting", "disabled")


def health_of(trigger: Trigger) -> str:
    if not trigger.enabled:
        return "disabled"
    if trigger.state.waiting_for:
        return "waiting"
    return "failing" if trigger.state.error else "ok"
