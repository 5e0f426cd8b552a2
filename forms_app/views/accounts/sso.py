"""The way to the provider of single sign-on, and back."""

from typing import Any

from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from requests import RequestException

from fluxo.people import sso


def _speak(request: HttpRequest, view: Any) -> HttpResponse:
    if not settings.FLUXO_OIDC_ISSUER:
        raise Http404
    try:
        response: HttpResponse = view.adapter_view(sso.Client(request, settings.FLUXO_OIDC_ISSUER))(request)
    except RequestException as error:
        return sso.failure(request, error)
    except KeyError as missing:
        return sso.failure(request, f"the provider's response has no {missing}")
    return response


def start(request: HttpRequest) -> HttpResponse:
    return _speak(request, OAuth2LoginView) if request.method == "POST" else redirect("sign-in")


def callback(request: HttpRequest) -> HttpResponse:
    return _speak(request, OAuth2CallbackView)


@login_required
def confirm(request: HttpRequest) -> HttpResponse:
    """Someone without a password shows who they are by signing in again."""
    return render(request, "people/confirm_by_sso.html", {"next": get_next_redirect_url(request) or ""})
