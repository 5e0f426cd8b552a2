"""Single sign-on: allauth speaks OpenID Connect, and this decides whose account an identity opens."""

import logging
import ssl
from typing import Any, NoReturn
from urllib.parse import urlsplit

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, resolve, reverse

from fluxo.outbound import proxy
from fluxo.people import accounts, invitations
from fluxo.people.models import Invitation
from fluxo.schema.problems import Refused

logger = logging.getLogger(__name__)

_NO_ACCOUNT = (
    "No account is connected to this identity. Sign in with your password and connect it under Account, "
    "or ask a manager for an invitation."
)


class Client(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return settings.FLUXO_PUBLIC_URL + reverse("sso-callback")


class Provider(OpenIDConnectProvider):
    oauth2_adapter_class = Client


# As an installed app, the provider would be loaded by every worker and command.
registry.register(Provider)


def failure(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %s", cause)
    return _back(
        request, "Single sign-on failed. Try again; if it keeps failing, the operator's log says why."
    )


def _back(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, why)
    return redirect("account" if request.user.is_authenticated else "sign-in")


class Identities(DefaultSocialAccountAdapter):
    def list_apps(self, request: HttpRequest, provider: Any = None, client_id: Any = None) -> list[SocialApp]:
        """Identities are stored under the issuer, so that another issuer's subjects open none of them."""
        issuer = settings.FLUXO_OIDC_ISSUER
        app = SocialApp(
            provider=Provider.id,
            provider_id=issuer,
            client_id=settings.FLUXO_OIDC_CLIENT_ID,
            secret=settings.FLUXO_OIDC_CLIENT_SECRET,
            settings={"server_url": issuer, "oauth_pkce_enabled": True},
        )
        return [app] if issuer else []

    def get_requests_session(self) -> requests.Session:
        """Use Fluxo's proxy and the system's certificates, as steps do."""
        session: requests.Session = super().get_requests_session()
        session.trust_env, session.verify = False, ssl.get_default_verify_paths().cafile or True
        if proxy.serves(urlsplit(settings.FLUXO_OIDC_ISSUER).hostname or ""):
            session.proxies = dict.fromkeys(("http", "https"), settings.FLUXO_PROXY_URL)
        return session

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: Any) -> str:
        return reverse("account")

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, **more: Any
    ) -> NoReturn:
        if error == AuthError.CANCELLED:
            raise ImmediateHttpResponse(_back(request, "Single sign-on was cancelled or denied."))
        unasked = f"this browser did not start it at {settings.FLUXO_PUBLIC_URL}, or too long ago"
        raise ImmediateHttpResponse(failure(request, exception or request.GET.get("error", unasked)[:200]))

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        sociallogin.token = None  # or it would wait in the session for the second factor
        if sociallogin.is_existing or sociallogin.state.get("process") == AuthProcess.CONNECT:
            return
        try:
            with transaction.atomic():
                sociallogin.connect(request, _account_for(sociallogin))
        except Refused as refusal:
            raise ImmediateHttpResponse(_back(request, str(refusal))) from None


def _account_for(login: SocialLogin) -> User:
    """Find the account of an identity that comes for the first time, or make one if it was invited."""
    email = next((each.email for each in login.email_addresses if each.verified), "")
    # Anybody can type a colleague's address into their own account.
    match list(accounts.with_email(email).exclude(emailaddress__verified=False)):
        case [user] if not accounts.identities(user).exists():
            return user
    if invitation := _invitation_at(login.state.get("next") or ""):
        login.state["next"] = reverse("dashboard")
    elif email:
        invitation = invitations.by_email(email)
    if not invitation or not invitations.makes_account(invitation):
        raise Refused(_NO_ACCOUNT)
    user = User(
        username=invitation.username,
        first_name=invitation.first_name or login.user.first_name,
        last_name=invitation.last_name or login.user.last_name,
        email=email or invitation.email,
    )
    user.set_unusable_password()
    invitations.accept(invitation, user)
    return user


def _invitation_at(url: str) -> Invitation | None:
    try:
        match = resolve(urlsplit(url).path)
    except Resolver404:
        return None
    return invitations.by_token(match.kwargs["token"]) if match.url_name == "invitation" else None
