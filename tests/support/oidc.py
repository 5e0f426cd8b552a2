"""A user of oidc-provider, and the credentials that tests/servers/oidc.js knows."""

import re
from urllib.parse import urlencode, urljoin

import urllib3

SECRET = "a secret: with +, % and &"


def credential(server, client_auth="basic", *, consent=True, **more):
    entry = {"type": "oauth2", "token_url": f"{server.url}/token", "client_id": client_auth}
    entry |= {"client_secret": SECRET, "client_auth": client_auth, "scopes": ["orders"]}
    if consent:
        entry |= {"authorize_url": f"{server.url}/auth?ui_locales=en", "scopes": ["openid", "offline_access"]}
    return entry | more


def give_consent(server, url, user="anna"):
    """Sign in and agree on the provider's own pages. Returns the URL to which it sends the browser back."""
    cookies = {}  # by hand, since a cookie jar would drop them when a test has moved the clock

    def visit(form=None):
        response = _request(url, form, Cookie="; ".join(f"{name}={value}" for name, value in cookies.items()))
        cookies.update(
            each.partition(";")[0].split("=", 1) for each in response.headers.getlist("Set-Cookie")
        )
        return response

    while url.startswith(server.url):
        if "Location" not in (response := visit()).headers:
            prompt = re.search(r'name="prompt" value="(\w+)"', response.data.decode())
            assert prompt, response.data
            response = visit({"prompt": prompt[1], "login": user, "password": "any"})
        url = urljoin(url, response.headers["Location"])
    return url


def ask(server, path, form=None):
    """Call the provider as the client `body`."""
    response = _request(server.url + path, form and form | {"client_id": "body", "client_secret": SECRET})
    assert response.status == 200, response.data
    return response.json() if response.data else None


def _request(url, form, **headers):
    if form is None:
        return urllib3.request("GET", url, headers=headers, redirect=False)
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    return urllib3.request("POST", url, body=urlencode(form), headers=headers, redirect=False)
