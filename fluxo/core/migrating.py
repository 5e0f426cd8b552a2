"""Applies migrations so that an upgrade can be killed at any moment, and then run again."""

from collections.abc import Callable
from typing import Any

from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState

from fluxo.db import is_postgres

Report = Callable[[str], None]


def _skip_checks(skip: bool) -> None:
    """On SQLite, Django checks every foreign key of every stored row after each migration. Once is enough."""
    if not is_postgres():
        connection.skips_checks = skip  # type: ignore[attr-defined]


class Migrator(MigrationExecutor):
    def __init__(self, report: Report | None = None) -> None:
        super().__init__(connection)
        self._targets = self.loader.graph.leaf_nodes()
        self.pending = [migration for migration, _ in self.migration_plan(self._targets)]
        self.is_upgrade = bool(self.pending and self.loader.applied_migrations)
        self._report, self._begun = report if self.is_upgrade else None, 0

    def migrate_all(self) -> None:
        self.loader.check_consistent_history(connection)
        try:
            self.migrate(self._targets)
        finally:
            _skip_checks(False)
        emit_post_migrate_signal(0, False, connection.alias)

    def apply_migration(
        self, state: ProjectState, migration: Migration, *more: Any, **named: Any
    ) -> ProjectState:
        """Commit a migration together with the record of it.

        Django records one that adds an index after its commit, so a kill in between would make every later try fail.
        """
        self._begun += 1
        if self._report:
            self._report(f"Upgrading the database, step {self._begun} of {len(self.pending)}: {migration}")
        _skip_checks(self._begun < len(self.pending))
        if not migration.atomic:
            return super().apply_migration(state, migration, *more, **named)
        # SQLite needs its foreign keys off for a change of schema, and cannot switch them in a transaction.
        with connection.constraint_checks_disabled(), transaction.atomic():
            if is_postgres():  # Django computes between statements, which takes long on a busy machine
                connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            return super().apply_migration(state, migration, *more, **named)
