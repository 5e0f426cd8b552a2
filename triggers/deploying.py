"""Applies a document for the command and for the API, which both get the same JSON data back."""

from functools import partial
from typing import Any

from fluxo.core.definitions.differences import changes_in
from fluxo.core.definitions.document import apply_document, slug_in
from fluxo.core.models import Organization
from triggers.insight.backtest import try_out


def deploy(document: Any, *, actor: str, dry_run: bool, prune: bool) -> dict[str, Any]:
    change = partial(apply_document, document, actor=actor, prune=prune, needs_secrets=not dry_run)
    report, backtests = (
        try_out(Organization.find(slug_in(document) or ""), change) if dry_run else (change(), {})
    )
    return {
        "changes": changes_in(report, with_history=dry_run),
        "warnings": [warning.as_json() for warning in report.warnings],
        "backtests": [
            {"trigger": slug, "summary": backtest.summary, "details": list(backtest.details)}
            for slug, backtest in backtests.items()
        ],
    }
