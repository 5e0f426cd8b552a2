"""Steps as a file writes them."""

from tests.support.documents import webhook, workflow


def act(action, name, settings=None, **keys):
    return {"name": name, "action": action, "with": settings or {}, **keys}


def compute(name, values, **keys):
    return act("set", name, values, **keys)


def block(name, *steps, **keys):
    return {"name": name, "steps": list(steps), **keys}


def send(receiver, name, json="{Data}", **keys):
    return act("http", name, {"url": f"{receiver.url}/{name}", "json": json}, **keys)


def run_of(fluxo, data, *steps, **more):
    """Apply a workflow of these steps, call its webhook, work, and return the run."""
    fluxo.apply(workflows={"flow": workflow(*steps, **more)}, triggers={"hook": webhook()})
    fluxo.call(data)
    fluxo.work()
    return fluxo.runs(workflow="flow")[-1]


def again(fluxo, run):
    """Work, and return the run as it is then."""
    fluxo.work()
    return fluxo.get(f"runs/{run['key']}")


def retried(fluxo, run):
    fluxo.post(f"runs/{run['key']}/retry")
    return again(fluxo, run)


def statuses(run):
    return {step["name"]: step["status"] for step in run["steps"]}
