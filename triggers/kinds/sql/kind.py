from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field

from fluxo import jsontext
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from fluxo.sql.credential import database_types, engines_of
from fluxo.sql.statements import BadStatement
from triggers.kinds.sql import query
from triggers.kinds.sql.source import SqlSource, database_of, event_id_of, why_unreadable
from triggers.pipeline import Plan
from triggers.polling.kind import PollingKind
from triggers.polling.source import Found, PollSettings

Column = Annotated[specs.Label, Field(min_length=1)]


class SqlKind(PollingKind):
    name, label, Source = "sql", "Database", SqlSource
    description = "Starts a workflow for each new or changed row of a query on PostgreSQL, MySQL or MariaDB."
    versions_ids = True

    class Settings(PollSettings):
        query: Annotated[str, specs.Hint(long=True)] = Field(description="A SELECT. It runs read-only.")
        id: Column = Field("id", description="The column that tells rows apart.")
        version: Column | None = Field(None, description="A column whose new value makes a row fire again.")
        cursor: Column | None = Field(
            None, description="An indexed column that only rises. Without one, each poll compares all rows."
        )
        overlap: specs.Duration = Field(
            timedelta(minutes=5), description="A row that commits this late behind the cursor is still found."
        )

    @property
    def credential_types(self) -> tuple[str, ...]:  # type: ignore[override]
        return database_types()

    def watches(self, plan: Plan) -> str:
        database, select = database_of(plan.credential(), plan.settings)
        place = [database.engine, database.host.lower(), database.port_number, database.name]
        return jsontext.dumps([*place, query.main_table(select), plan.settings.id, plan.settings.version])

    def as_found(self, plan: Plan, item: Any, now: datetime) -> Found:
        row = item if isinstance(item, dict) else {}
        return Found(event_id_of(row, plan.settings), item, unreadable=why_unreadable(row, plan.settings))

    def check(self, plan: Plan) -> Iterator[Problem]:
        for engine in engines_of(plan.spec.credential or "", plan.catalog, plan.spec.environment):
            try:
                query.parse_select(plan.settings.query, engine)
            except BadStatement as error:
                yield Problem(("with", "query"), str(error))
