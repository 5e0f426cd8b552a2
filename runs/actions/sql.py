import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field

from fluxo import jsontext
from fluxo.core.catalog import Catalog
from fluxo.expressions.files import is_file
from fluxo.outbound import Deadline
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from fluxo.sql import statements, values
from fluxo.sql.credential import connect, database_types, engines_of
from fluxo.sql.session import Result
from fluxo.work import queues
from runs.actions.base import Action, Output, StepContext, StepError, actions

MAX_ROWS = 10_000
MAX_SIZE = 20 * 1024**2
_REFERENCE = re.compile(r"\{[A-Z]\w*(\.\w+)*\}")
_KEY = "idempotency_key"
_GRACE_SECONDS = 2  # for the server to end the statement itself, before the connection is cut


@actions.register
class Sql(Action):
    name, label, queue = "sql", "Query a database", queues.WEB_REQUESTS
    result_fields = "rows count"

    class Settings(specs.Spec):
        credential: Annotated[specs.CredentialName, specs.Hint(types=["database", "fluxo.database"])]
        query: Annotated[str, specs.Hint(long=True)] = Field(
            description="One statement, never a template. Write each value as :name."
        )
        parameters: dict[str, Annotated[specs.Structure, specs.Hint(widget="template")]] = Field(
            {}, description="The value of each :name. Fluxo gives :idempotency_key."
        )
        timeout: specs.Duration = Field(timedelta(seconds=30), le=timedelta(minutes=10))

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterator[Problem]:
        for problem in catalog.credential_problems(settings.credential, database_types(), environment):
            yield problem.under("credential")
        if environment is None:
            engines = sorted(engines_of(settings.credential, catalog, None))
            yield from dict.fromkeys(problem for engine in engines for problem in _problems(settings, engine))

    def execute(self, step: StepContext) -> Output:
        settings, credential = step.settings, step.credential(step.settings.credential)
        given = {_KEY: str(step.idempotency_key), **step.value(settings.parameters)}
        step.request = {"query": settings.query, "parameters": step.mask(_shown(given))}
        seconds = settings.timeout.total_seconds()
        with Deadline(seconds + _GRACE_SECONDS), connect(credential, seconds, read_only=False) as session:
            # The credential may have got another engine since this version was saved.
            for problem in _problems(settings, credential.fields.engine):
                if not problem.is_warning:
                    raise StepError(problem.message)
            statement = statements.parse(settings.query, credential.fields.engine)
            result = session.run(statement, {name: values.bound(given[name]) for name in statement.names})
            rows = _rows_of(result)
            session.commit()
        return {"rows": rows, "count": len(rows) if result.columns else result.changed}


def _problems(settings: Any, engine: str) -> Iterator[Problem]:
    try:
        statement = statements.parse(settings.query, engine)
    except statements.BadStatement as error:
        yield Problem(("query",), str(error))
        return
    for name in statement.names:
        if name != _KEY and name not in settings.parameters:
            yield Problem(("query",), unknown("parameter", name, settings.parameters))
    if reference := _REFERENCE.search(settings.query):
        said = f"A query is not a template, so {reference[0]} stays as it is."
        yield Problem(("query",), f"{said} Write :name, and give it in `parameters`.", is_warning=True)
    for name in settings.parameters:
        if name not in statement.names:
            yield Problem(("parameters", name), f"The query has no :{name} outside quotes.", is_warning=True)


def _shown(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: f"({value['name']})" if is_file(value) else value for name, value in parameters.items()}


def _rows_of(result: Result) -> list[dict[str, Any]]:
    rows, size = list[dict[str, Any]](), 0
    for row in result.rows():
        size += len(jsontext.encode(row))
        if len(rows) == MAX_ROWS or size > MAX_SIZE:
            limit = specs.write_size(MAX_SIZE) if size > MAX_SIZE else f"{MAX_ROWS:,} rows"
            raise StepError(f"The query returns more than {limit}, so it was rolled back. Ask for less.")
        rows.append(values.as_data(row, MAX_SIZE))
    return rows
