"""The credential types `oauth2`, `google`, `microsoft` and `dropbox`, and a client that calls their APIs.

    def watches(self, plan):
        return account_of(plan.credential())  # never a secret, and the same after a reconnect

    drive = Client(poll.credential(), "drive")  # or "gmail", "graph_mail", "dropbox"
    about = drive.json("GET", "https://www.googleapis.com/drive/v3/about", query={"fields": "user"})
    response = drive.request("GET", url, max_size=cap, expect=(403, 404))
    if not response.ok:
        code, message = error_in(response)  # such as "notFound", or "path/not_found" from Dropbox
        raise Skipped(message) if code == "notFound" else drive.failure(response)

The client gets and refreshes tokens. It raises `Reconnect` for a credential that was revoked, `PollFailed` with
`retry_after` when throttled (Google does that with 403 too), and `PollFailed` for any other status that is not
2xx or in `expect`. It waits only for the credential's `rate`. Write the provider's real URLs; the operator's
FLUXO_PROVIDER_URL sends them to a stand-in, as tests/support/providers.py does.
"""

from triggers.oauth import dropbox, generic, google, microsoft
from triggers.oauth.client import Client
from triggers.oauth.provider import account_of
from triggers.oauth.responses import error_in

__all__ = ["Client", "account_of", "dropbox", "error_in", "generic", "google", "microsoft"]
