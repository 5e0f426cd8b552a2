"""The list of recipes, the form that adds one, and the page that says how to take it live."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from fluxo.console.pages import page
from fluxo.console.scoped import has_role, require
from fluxo.console.site import site
from fluxo.core.catalog import catalog
from fluxo.core.models import Organization, Role
from fluxo.schema.problems import Refused
from triggers.kinds.webhook.kind import url_for
from triggers.oauth.consent import redirect_uri
from triggers.recipes.adding import Answers, add
from triggers.recipes.console.form import RecipeForm
from triggers.recipes.copies import copies_of, copy_of
from triggers.recipes.names import free_number, numbered
from triggers.recipes.recipe import Recipe, recipes


def _recipe(slug: str) -> Recipe:
    if slug not in recipes():
        raise Http404("There is no such recipe.")
    return recipes()[slug]


def _about(recipe: Recipe, organization: Organization, number: int) -> dict[str, Any]:
    """The form shows the URLs too, since a service may give its secret only in return for one."""
    document = recipe.document()
    credentials = document.get("credentials", {}).values()
    connects = any("authorize_url" in each or "use_for" in each for each in credentials)
    return {
        "recipe": recipe,
        "lacks_mail": recipe.card.sends_mail and not settings.EMAIL_URL,
        "webhooks": [
            (each["name"], url_for(organization.slug, numbered(slug, number)))
            for slug, each in document["triggers"].items()
            if each["kind"] == "webhook"
        ],
        "redirect_url": redirect_uri() if connects else None,
    }


@site.page("recipes/", "recipes")
def recipe_list(request: HttpRequest) -> HttpResponse:
    require(request, Role.VIEW)
    return page(request, "recipes/list.html", "Recipes", recipes=recipes().values())


@site.page("recipes/<slug:slug>/", "recipe")
@sensitive_post_parameters()
def add_recipe(request: HttpRequest, slug: str) -> HttpResponse:
    is_post = request.method == "POST"
    organization, recipe = require(request, Role.MANAGE if is_post else Role.VIEW), _recipe(slug)
    form = RecipeForm(recipe, organization, request.POST if is_post else None)
    if form.is_valid():
        try:
            number = add(recipe, organization, answers := form.answers(), request.user.get_username())
        except Refused as refusal:
            form.show(refusal.problems)
        else:
            messages.success(request, "The recipe was added as drafts. Nothing is live yet.")
            for lack in _lacks(recipe, organization, answers):
                messages.warning(request, lack)
            return HttpResponseRedirect(reverse("admin:recipe-copy", args=[slug, number]))
    return page(
        request,
        "recipes/add.html",
        recipe.card.title,
        form=form if has_role(request, Role.MANAGE) else None,
        copies=copies_of(recipe, organization),
        text=recipe.file.read_text("utf-8"),
        **_about(recipe, organization, free_number(recipe, organization)),
    )


def _lacks(recipe: Recipe, organization: Organization, answers: Answers) -> Iterator[str]:
    """An existing credential is never changed, so say what the recipe would have given a new one."""
    for name, chosen in answers.existing["credentials"].items():
        wanted, stored = (
            recipe.document()["credentials"][name],
            catalog(organization.pk).credentials[chosen].definition,
        )
        if scopes := [each for each in wanted.get("scopes", ()) if each not in stored.get("scopes", ())]:
            yield f"The recipe needs scopes that {chosen} does not list: {', '.join(scopes)}."
        if (rate := wanted.get("rate")) and "rate" not in stored:
            yield f"{chosen} has no rate. The recipe's own would allow {rate['times']} calls per {rate['per']}."


@site.page("recipes/<slug:slug>/<int:number>/", "recipe-copy")
def recipe_copy(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    organization, recipe = require(request, Role.VIEW), _recipe(slug)
    if not (added := copy_of(recipe, organization, number)):
        raise Http404("This copy of the recipe was removed or renamed.")
    rows = catalog(organization.pk).credentials
    return page(
        request,
        "recipes/copy.html",
        recipe.card.title,
        copy=added,
        credentials=[rows[name] for name in sorted(added.credential_names) if name in rows],
        **_about(recipe, organization, number),
    )


@site.page("recipes/<slug:slug>/file/", "recipe-file")
def recipe_file(request: HttpRequest, slug: str) -> HttpResponse:
    require(request, Role.VIEW)
    saved_as = {"Content-Disposition": f'attachment; filename="{slug}.yaml"'}
    return HttpResponse(_recipe(slug).file.read_bytes(), "application/yaml", headers=saved_as)
