import random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxo.outbound.http import parse_url
from triggers.kinds.poll.links import next_link
from triggers.kinds.poll.paging import Request, next_request
from triggers.kinds.poll.settings import Settings
from triggers.polling.source import PollFailed


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("", None),
        ('</1>; rel="prev", </3>; rel="next"', "/3"),
        ("</a,b;c>;REL = Next", "/a,b;c"),
        ('</2>; rel="start  next"', "/2"),
        ('</1>; title="a, </x>; rel=\\"next\\""; rel=prev', None),
        ('</1>; rel="next-archive", </2>; rel=prev; rel=next', None),
        ('</1>; rel=next; anchor="/other", , </2>; crossorigin; rel=next;', "/2"),
        ("no link at all", None),
    ],
)
def test_the_next_link_is_found_as_the_rfc_says(header, expected):
    assert next_link(header) == expected


@pytest.mark.parametrize("header", ['/2; rel="next"', '</2>; rel="next', '</1>; rel="a" </2>; rel="next"'])
def test_a_broken_header_does_not_pass_for_the_last_page(header):
    with pytest.raises(ValueError, match="cannot be read"):
        next_link(header)


AWKWARD = st.lists(st.sampled_from([*'<>;,="\\ a', "rel", "next", "rel=next"]), max_size=12).map("".join)
LINKS = st.tuples(
    st.text("a/?&=;,%", max_size=6),
    st.sampled_from(["next", "NEXT", "prev", "last next", "nextish"]),
    AWKWARD,
)


@settings(max_examples=150)
@given(st.lists(LINKS, max_size=4), st.sampled_from(["", " ", "\t "]))
def test_whatever_titles_and_targets_hold_the_first_next_link_wins(links, space):
    def written(target, relations, title):
        title = title.replace("\\", "\\\\").replace('"', '\\"')
        return space.join([f"<{target}>", ";", "title", "=", f'"{title}"', ";", f'rel="{relations}"'])

    header = f"{space},{space}".join(written(*link) for link in links)
    wanted = [target for target, relations, _ in links if relations in ("next", "NEXT", "last next")]
    assert next_link(header) == (wanted[0] if wanted else None)


@settings(max_examples=300)
@given(AWKWARD)
def test_any_text_gives_a_target_that_it_holds_or_a_refusal(header):
    try:
        found = next_link(header)
    except ValueError:
        assert "next" in header
    else:
        assert found is None or (found in header and "next" in header and ">" not in found)


def test_whatever_a_link_holds_the_next_page_is_at_the_same_origin_or_the_poll_fails():
    """Nothing is sent; this only works out each next request."""
    chance, first, followed = random.Random(15), Request("https://shop.example/orders?page=1"), 0
    pieces = [
        *"/\\:@?#[]%.&= \t\0é℀",
        "//",
        "..",
        "https:",
        "http://",
        "https://",
        "shop.example",
        "b.example",
    ]
    pieces += [":443", ":99999", "%ff", "page=2"]
    poll = Settings.read({"url": first.url})
    for _ in range(5000):
        link = "".join(chance.choices(pieces, k=chance.randrange(1, 7)))
        response = SimpleNamespace(url=first.url, headers={"link": f"<{link}>; rel=next"})
        try:
            request = next_request(poll, None, first, response, is_empty=False)
        except PollFailed:
            continue
        if request:
            url = parse_url(request.url)
            assert (url.scheme, url.host, url.port or 443) == ("https", "shop.example", 443), link
            assert request.key and request.readable["url"] == request.url
            followed += 1
    assert 2000 < followed < 4900
