from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from fluxo.console.pages import page
from fluxo.console.scoped import has_role, require
from fluxo.core.models import Role
from fluxo.expressions import as_text
from fluxo.schema.problems import Refused
from triggers.contacts import exports
from triggers.contacts.channels import channels_of
from triggers.contacts.console.forms import OptionsForm, UploadForm
from triggers.contacts.imports import uploads
from triggers.contacts.imports.options import Options
from triggers.contacts.models import Import, ImportStatus

_SHOWN = 100
_REFUSALS_SHOWN = 500


def _role(request: HttpRequest) -> Role:
    return Role.OPERATE if request.method == "POST" else Role.VIEW


def listing(request: HttpRequest) -> HttpResponseBase:
    organization = require(request, _role(request))
    if not (known := channels_of(organization.pk)):
        return page(request, "contacts/no_channel.html", "Imports")
    form = UploadForm(list(known), request.POST or None, request.FILES or None, initial=request.GET.dict())
    if form.is_valid():
        file, channel = form.cleaned_data["file"], known[form.cleaned_data["channel"]]
        try:
            record = uploads.new_import(channel, form.options(), request.user.get_username(), file.name)
            uploads.upload(record, file.read, file.size, preview=True)
            return redirect("contacts:import", record.key)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    rows = Import.objects.filter(organization=organization).select_related("channel").order_by("-key")
    return page(
        request,
        "contacts/imports.html",
        "Imports",
        form=form if has_role(request, Role.OPERATE) else None,
        rows=rows.defer("sample", "columns", "notes")[:_SHOWN],
        zone=organization.timezone,
    )


def _record(request: HttpRequest, key: UUID) -> Import:
    return get_object_or_404(Import, organization=require(request, _role(request)), key=key)


def _start(request: HttpRequest, record: Import, options: Options) -> None:
    """Write only under the options that were previewed."""
    wants_to_write, is_previewed = "start" in request.POST, options == Options.read(record.options)
    uploads.start(record, options, preview=not (wants_to_write and is_previewed))
    if wants_to_write and not is_previewed:
        messages.warning(request, "The options have changed, so here is a new preview. Nothing was written.")


def detail(request: HttpRequest, key: UUID) -> HttpResponseBase:
    record = _record(request, key)
    form = OptionsForm(request.POST or None, initial=record.options)
    if form.is_valid():
        try:
            _start(request, record, form.options())
            return redirect("contacts:import", key)
        except Refused as refusal:
            form.add_error(None, str(refusal))
    columns = [column for column in record.columns or () if column["name"]]
    return page(
        request,
        "contacts/import.html",
        f"{record} into {record.channel.slug}",
        record=record,
        form=form
        if form.is_bound or (uploads.can_start(record) and has_role(request, Role.OPERATE))
        else None,
        busy=record.status in (ImportStatus.WAITING, ImportStatus.RUNNING),
        columns=columns,
        sample=[(row, [_cell(row, column["name"]) for column in columns]) for row in record.sample],
        refused=record.refused_rows.order_by("line")[:_REFUSALS_SHOWN],
    )


def _cell(row: dict[str, Any], name: str) -> str:
    values = {
        **row.get("attributes", {}),
        "id": row.get("id"),
        "audiences": ", ".join(row.get("audiences", ())),
    }
    return as_text(values.get(name))


def refused(request: HttpRequest, key: UUID) -> HttpResponseBase:
    return exports.refused_rows(_record(request, key))
