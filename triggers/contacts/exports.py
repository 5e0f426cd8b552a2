"""CSV that is safe to open in a spreadsheet, and that an import reads back unchanged."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from fluxo.expressions import as_text
from fluxo.expressions.functions.tables import FORMULA_STARTS
from fluxo.expressions.values import is_number
from triggers.contacts import reading
from triggers.contacts.channels import KnownChannel
from triggers.contacts.models import Import

Batches = Iterable[Iterable[Sequence[Any]]]


def _cell(value: Any) -> str:
    text = as_text(value)
    is_formula = text.lstrip(" ").lstrip("'").startswith(FORMULA_STARTS)
    return f"'{text.lstrip(' ')}" if is_formula and not is_number(value) else text


def _written(batches: Batches) -> Iterator[str]:
    yield "\ufeff"  # without it, Excel does not read UTF-8
    for rows in batches:
        # All quoted: a spreadsheet that splits on semicolons must not find a formula behind one.
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
        yield text.getvalue()


def _download(name: str, batches: Batches) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv") or ""}
    return StreamingHttpResponse(_written(batches), content_type="text/csv; charset=utf-8", headers=headers)


def contacts(channel: KnownChannel, audience: str | None = None) -> StreamingHttpResponse:
    def rows() -> Batches:
        everyone = (each for batch, _ in reading.batches(channel, audience) for each in batch)
        names = sorted({name for each in everyone for name in each.attributes})
        yield [["id", *names, "audiences"]]
        for batch, _ in reading.batches(channel, audience):
            yield ([each.id, *map(each.attributes.get, names), ", ".join(each.audiences)] for each in batch)

    return _download(audience or channel.slug, rows())


def refused_rows(record: Import) -> StreamingHttpResponse:
    def rows() -> Batches:
        yield [["line", "message"]]
        ordered, after = record.refused_rows.order_by("line").values_list("line", "message"), 0
        while batch := list(ordered.filter(line__gt=after)[: reading.BATCH]):
            yield batch
            after = batch[-1][0]

    return _download("refused-rows", rows())
