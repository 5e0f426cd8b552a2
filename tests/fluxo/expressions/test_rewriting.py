import pytest

from fluxo.expressions import parse, parse_template, rewriting


@pytest.mark.parametrize(
    ("read", "source", "expected"),
    [
        (parse_template, "{Env.old}/x/{Env.older}", "{Env.new}/x/{Env.older}"),
        (parse_template, "{{Env.old}} {{{Env.old}}}", "{{Env.old}} {{{Env.new}}}"),
        (parse_template, '{= text({env["old"][0]["a b"]}) } {= 1 }', '{= text({env.new[0]["a b"]}) } {= 1 }'),
        (
            parse,
            ' "{Env.old}" == {Env.old}  or ( {Env.old} )>1',
            ' "{Env.old}" == {Env.new}  or ( {Env.new} )>1',
        ),
        (parse, "sha256(256) in [ {Env.old}, '\\'' ]", "sha256(256) in [ {Env.new}, '\\'' ]"),
        (parse, "({Env.old} + 1) * -({Env.old})", "({Env.new} + 1) * -({Env.new})"),
    ],
)
def test_only_the_reference_changes(read, source, expected):
    parsed = read(source)
    changed = {
        each: rewriting.with_step(each, 1, "new") for each in parsed.references if each.path[1] == "old"
    }
    assert rewriting.rewritten(parsed, changed) == expected
