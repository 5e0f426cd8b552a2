import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triggers.kinds.poll.links import next_link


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
