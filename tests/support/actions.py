"""Workflows that exist to try out an action."""

from django.db import connection

from tests.support.documents import webhook, workflow


def run_steps(fluxo, steps, data=None, **sections):
    """Start a workflow with these steps by webhook, work until nothing is due, and return the run."""
    fluxo.apply(workflows={"flow": workflow(*steps)}, triggers={"hook": webhook()}, **sections)
    fluxo.call(data or {})
    fluxo.work()
    return fluxo.runs()[-1]


def run_step(fluxo, action, settings, data=None, **sections):
    step = {"name": "step", "action": action, "with": settings}
    return run_steps(fluxo, [step], data, **sections)["steps"][0]


def http(name, url, **settings):
    return {"name": name, "action": "http", "with": {"url": url, **settings}}


def tables_holding(text):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            if text in str(cursor.fetchall()):
                yield table
