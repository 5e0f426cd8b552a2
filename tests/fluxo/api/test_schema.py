import hypothesis
import pytest
import schemathesis
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from schemathesis.checks import not_a_server_error


@pytest.mark.once
def test_the_openapi_document_is_valid_and_complete(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")


def test_no_request_that_the_document_allows_or_forbids_gives_a_500(fluxo):
    fluxo.apply(
        channels={"shop": {"environment": "Production", "audiences": ["gold"]}}, collections={"seen": {}}
    )
    fluxo.simple()
    fluxo.call({"n": 1})
    keys = {"runs": fluxo.runs(), "events": fluxo.events(), "trigger-runs": fluxo.trigger_runs()}
    statuses = set()

    def exercise(operation):
        # Made-up names would all end at a 404.
        known = {"org": "acme", "slug": "hook", "channel": "shop", "audience": "gold", "name": "seen"}
        if rows := keys.get(operation.path.split("/")[5]):
            known["key"] = rows[0]["key"]
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @hypothesis.settings(max_examples=6, phases=[hypothesis.Phase.generate])
        @hypothesis.given(hypothesis.strategies.one_of(modes))
        def check(case):
            case.path_parameters.update(
                {name: known[name] for name in known if f"{{{name}}}" in operation.path}
            )
            response = case.call(headers={"Authorization": f"Bearer {fluxo.token}"})
            case.validate_response(response, checks=[not_a_server_error])
            statuses.add(response.status_code)

        check()

    schema = schemathesis.openapi.from_wsgi("/api/v1/schema", get_wsgi_application())
    for operation in schema.get_all_operations():
        exercise(operation.ok())
    assert statuses >= {200, 202, 400}
