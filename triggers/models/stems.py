"""The start of an event id, by which the versions of one item are found. A migration names this class."""

from typing import Any

from django.db import models

_LONGEST = 200  # an index cannot hold text of any length


class Stem(models.Func):
    """A text up to its first @, or null. The constants are in the SQL, or SQLite would not use its index."""

    template = f"NULLIF(SUBSTR(%(expressions)s, 1, LEAST(STRPOS(%(expressions)s, '@'), {_LONGEST})), '')"
    output_field = models.TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = self.template.replace("LEAST", "MIN").replace("STRPOS", "INSTR")
        return self.as_sql(compiler, connection, template=template, **context)

    @staticmethod
    def of(text: str) -> str:
        return text[: min(text.index("@") + 1, _LONGEST)]
