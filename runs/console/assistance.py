"""What an editor with templates and steps does with past data: values on offer, results, and Try this step."""

import logging
from contextlib import suppress
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from fluxo.console.editor import DefinitionAdmin, Submission, respond_with
from fluxo.console.scoped import has_role, require
from fluxo.core.catalog import catalog
from fluxo.core.credentials.vault import CredentialError
from fluxo.core.models import Organization, Role
from fluxo.expressions import FUNCTIONS
from fluxo.schema.problems import Path, Refused
from runs.console import samples
from runs.console.exchange import exchange
from runs.console.offers import Readable
from runs.console.preview import Preview
from runs.console.samples import Sample
from runs.console.timeline import in_words
from runs.console.trying import Trial, Tried
from runs.interpreter.records import State, path_of

logger = logging.getLogger(__name__)


class InSteps(NamedTuple):
    """A place among steps. `definition` holds them as a workflow does, and `path` starts there."""

    definition: dict[str, Any]
    path: Path
    readable: Readable


class AssistedAdmin(DefinitionAdmin):
    def in_steps(self, organization: Organization, given: Submission) -> InSteps | None:
        raise NotImplementedError

    def sample_choices(self, organization: Organization, given: Submission) -> dict[str, str]:
        """Label the samples that suit this definition, the best first. A key is a kind, a colon and a name."""
        return samples.blanks(organization)

    def sample(self, organization: Organization, given: Submission, kind: str, name: str) -> Sample | None:
        return Sample.blank(organization, name) if kind == "blank" else None

    def _chosen(self, organization: Organization, given: Submission) -> tuple[Sample | None, dict[str, Any]]:
        """Return the sample that was asked for or else the best, and what the editor needs to offer the others."""
        choices, sample = self.sample_choices(organization, given), None
        key = given.sample or next(iter(choices), "")
        with suppress(ValidationError):
            sample = self.sample(organization, given, *key.partition(":")[::2])
        if sample and sample.environment in catalog(organization.pk).environments:
            sample.tried = list(samples.handed_back(organization, given.tried))
        else:
            sample = None
        own = {} if key in choices else {key: "The one that you came from" if sample else "No longer there"}
        return sample, {"sample": key, "samples": list((own | choices).items())}

    def assistance(
        self, request: HttpRequest, organization: Organization, given: Submission
    ) -> dict[str, Any]:
        response = super().assistance(request, organization, given)
        response["functions"] = [each.usage for _, each in sorted(FUNCTIONS.items())]
        if not has_role(request, Role.MANAGE):
            return response
        (sample, choices), place = self._chosen(organization, given), self.in_steps(organization, given)
        if sample:
            with suppress(CredentialError):  # the Credentials page says what is wrong
                preview = Preview(organization, sample, place.readable if place else None)
                values = preview.values(self.roots(organization, given))
                response["fields"] = list(dict.fromkeys([*values, *response["fields"]]))
                response["values"] = values
                response["result"] = preview.result(given.source, given.is_template, given.path)
        return response | choices

    def _try(self, request: HttpRequest, organization: Organization, given: Submission) -> dict[str, Any]:
        sample, choices = self._chosen(organization, given)
        place = self.in_steps(organization, given.model_copy(update={"path": (*given.path, "with")}))
        if sample is None or place is None:
            raise Refused("This sample is no longer there, or its environment is not. Pick another.")
        trial = Trial(organization, place.definition, place.path[:-1], sample)
        tried = trial.run(place.readable, may_reach_outside=given.confirmed)
        if given.confirmed:
            about = request.user.get_username(), trial.node.name, trial.action.name, organization.slug
            logger.info("%s tried the step %s (%s) in %s", *about)
        record = tried.record
        is_kept = record and record.status == State.SUCCEEDED and not trial.node.loops
        return choices | {
            "asks": record is None,
            "html": render_to_string("runs/tried.html", _shown(trial, tried, sample)),
            "token": samples.handed_out(organization, record) if record and is_kept else None,
        }

    def get_urls(self) -> list[URLPattern]:
        def try_step(request: HttpRequest) -> HttpResponse:
            organization = require(request, Role.MANAGE)
            return respond_with(lambda given: self._try(request, organization, given), request)

        return [self.route("try/", require_POST(try_step), "try"), *super().get_urls()]


def _shown(trial: Trial, tried: Tried, sample: Sample) -> dict[str, Any]:
    about = {"notes": tried.notes, "environment": sample.environment, "action": trial.action}
    if (record := tried.record) is None:
        return about | {"attempt": exchange(None, tried.request, None, None), "sent_heading": "It would send"}
    result = record.listed_output if record.shown is None else record.but(output=record.shown).listed_output
    return about | {
        "status": record.status.value,
        "took": in_words(record.finished_at - record.started_at) if record.finished_at else "",
        "path": path_of(record.step, record.at) if record.at else "",
        "attempt": exchange(trial.node.action, record.request, result, record.error),
    }
