"""The API as commands use it with `--url`. The URL is the user's own choice, so the outbound guard is not for it."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from fluxo import jsontext
from fluxo.schema.problems import Problem, Refused

_TIMEOUT = urllib3.Timeout(connect=10, read=600)


def add_url_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--url", type=_base_url, help="use the API of this Fluxo, with the token in FLUXO_TOKEN"
    )


def _base_url(text: str) -> str:
    """An empty one, from a variable that is not set, must not fall back to a local database."""
    if not text.startswith(("http://", "https://")):
        raise ArgumentTypeError("write it as https://fluxo.example.com")
    return text.rstrip("/")


def call(url: str, org: str, *route: str, body: Any = None, **query: Any) -> Any:
    """Send a GET, or a POST if there is a body. Raises `Refused` with the server's problems."""
    token = os.environ.get("FLUXO_TOKEN", "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Refused("--url needs an API token in FLUXO_TOKEN. `fluxo token` and the console make one.")
    path = "/".join(quote(part, safe="") for part in (org, *route))
    given = urlencode({name: value for name, value in query.items() if value is not None})
    try:
        response = urllib3.request(
            "GET" if body is None else "POST",
            f"{url}/api/v1/organizations/{path}?{given}",
            body=None if body is None else jsontext.encode(body),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=_TIMEOUT,
            retries=False,
            redirect=False,
        )
    except urllib3.exceptions.HTTPError as error:
        raise ConnectionError(f"No response came from {url}: {error.__cause__ or error}") from None
    return _data_of(response, url)


def _data_of(response: urllib3.BaseHTTPResponse, url: str) -> Any:
    with suppress(jsontext.DecodeError, KeyError, TypeError):
        data = jsontext.loads(response.data)
        if response.status == 200:
            return data
        raise Refused(
            *(Problem((each["path"],) if each["path"] else (), each["message"]) for each in data["errors"])
        )
    moved = " It redirects; give the final URL." if response.get_redirect_location() else ""
    raise ConnectionError(f"{url} responded with {response.status}, and not as Fluxo's API does.{moved}")
