"""Pieces of a file. They need no Django, so benchmarks use them too."""

KEY = "the-webhook-key"
LOG_STEPS = [{"name": "note", "action": "log", "with": {"message": "ok"}}]


def document(org="acme", **sections):
    """A file with one environment and the credential `key`, plus these sections."""
    base = {
        "fluxo": 1,
        "organization": {"slug": org, "timezone": "Europe/Amsterdam"},
        "environments": {"Production": {}},
        "credentials": {"key": {"type": "secret", "value": KEY}},
    }
    return base | {name: base.get(name, {}) | entries for name, entries in sections.items()}


def workflow(*steps, **more):
    """Takes anything as `Data`. By default its one step logs."""
    parameters = {"Data": {"type": "Any", "optional": True}}
    return {"parameters": parameters, "steps": list(steps) or LOG_STEPS, **more}


def webhook(to="flow", **more):
    routes = [{"workflow": to, "parameter": "Data"}]
    return {"kind": "webhook", "environment": "Production", "credential": "key", "routes": routes, **more}
