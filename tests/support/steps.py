"""Steps as a file writes them."""


def act(action, name, settings=None, **keys):
    return {"name": name, "action": action, "with": settings or {}, **keys}


def compute(name, values, **keys):
    return act("set", name, values, **keys)


def block(name, *steps, **keys):
    return {"name": name, "steps": list(steps), **keys}


def send(receiver, name, json="{Data}", **keys):
    return act("http", name, {"url": f"{receiver.url}/{name}", "json": json}, **keys)
