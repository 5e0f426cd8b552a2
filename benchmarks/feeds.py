"""What a poll of a feed costs, at two sizes. The server is on loopback.

    python -m benchmarks.feeds [--items 20000]

An item is about 1 KB, so the default is near the limit of 20 MB. Times are the worker's own, from its metric.
"""

import argparse
import hashlib
import re

from tests.support import servers
from tests.support.documents import LOG_STEPS
from tests.support.receiver import Receiver
from tests.support.stack import Stack

TEXT = "&lt;p&gt;" + "Some words of an ordinary post. " * 26 + "&lt;/p&gt;"


def feed(count):
    items = (
        f"<item><guid>{n}</guid><title>Post {n}</title><link>https://example.com/{n}</link>"
        f"<description>{TEXT}</description></item>"
        for n in reversed(range(count))
    )
    return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'.encode()


def seconds_so_far(stack, slug):
    text = stack.request("GET", "/metrics", headers={"Authorization": f"Bearer {stack.token}"}).data.decode()
    return float(re.search(rf'fluxo_look_seconds_sum{{.*trigger="{slug}"}} (\S+)', text)[1])


def poll(stack, server, slug, body, *, honours_etag=False, new=0):
    etag = hashlib.sha256(body).hexdigest()
    server.default = lambda request, _: (
        (304, b"")
        if honours_etag and request.headers["If-None-Match"] == etag
        else (200, body, {"ETag": etag})
    )
    before, route = (
        seconds_so_far(stack, slug),
        f"trigger-runs/{stack.api('POST', f'triggers/{slug}/fire')['key']}",
    )
    done = servers.wait_until(lambda: (seen := stack.api("GET", route))["received"] and seen, "the poll", 600)
    assert (done["status"], done["received"]["decided"]) == ("succeeded", new), done
    return seconds_so_far(stack, slug) - before


def measure(stack, server, slug, count):
    return {
        "priming": poll(stack, server, slug, feed(count)),
        "304": poll(stack, server, slug, feed(count), honours_etag=True),
        "the same body": poll(stack, server, slug, feed(count)),
        "one new item": poll(stack, server, slug, feed(count + 1), new=1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=20_000)
    large = parser.parse_args().items
    sizes, stack = {"warm-up": 1, "small": large // 10, "large": large}, Stack(servers.scratch_folder())
    try:
        with Receiver() as server:
            trigger = {"kind": "feed", "environment": "Production", "with": {"url": server.url}}
            stack.apply(triggers={slug: trigger | {"routes": [{"steps": LOG_STEPS}]} for slug in sizes})
            stack.up()
            _, few, many = (measure(stack, server, slug, count) for slug, count in sizes.items())
    finally:
        stack.close()
    print(f"{'seconds, by items':20}{sizes['small']:10,}{large:10,}{'ratio':>8}")
    for name in few:
        print(f"{name:20}{few[name]:10.3f}{many[name]:10.3f}{many[name] / few[name]:8.1f}")


if __name__ == "__main__":
    main()
