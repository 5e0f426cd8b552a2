"""Someone who is signed in to a stack's pages, over HTTP."""

from http.cookies import SimpleCookie
from urllib.parse import urljoin


class Visitor:
    def __init__(self, stack, username, password):
        self._stack, self._cookies = stack, SimpleCookie()
        self.get("/sign-in")
        self.post("/sign-in", username=username, password=password)

    def get(self, route):
        """Return the page's HTML."""
        return self._send("GET", route, 200).data.decode()

    def open(self, route):
        """Return the text of the page that the route leads to, after any redirects."""
        response = self._send("GET", route, 200, 302)
        target = response.headers.get("Location")
        return self.open(urljoin(route, target)) if target else response.data.decode(errors="replace")

    def post(self, route, **fields):
        """Send a form, which must be accepted."""
        self._send(
            "POST", route, 302, fields=fields | {"csrfmiddlewaretoken": self._cookies["csrftoken"].value}
        )

    def _send(self, method, route, *statuses, **how):
        cookies = "; ".join(f"{name}={each.value}" for name, each in self._cookies.items())
        response = self._stack.request(method, route, headers={"Cookie": cookies}, redirect=False, **how)
        assert response.status in statuses, (route, response.data)
        for cookie in response.headers.getlist("Set-Cookie"):
            self._cookies.load(cookie)
        return response
