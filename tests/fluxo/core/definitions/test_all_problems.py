"""A wrong file gets all its problems at once, and none that only follows from another."""

import re

import pytest
from django.core.management import CommandError

pytestmark = pytest.mark.once
# Each line with a comment has one problem, whose message holds that comment.
WRONG = """\
fluxo: 1
organization:
  slug: acme
  nmae: Acme                              # The nearest is "name"
  timezone: Mars/Olympus                  # no time zone
environments:
  Production:
    variables: {erp: "https://erp.example.com"}
    colour: red                           # no key "colour"
credentials: {key: {type: secret, value: a-long-secret}}
workflows:
  book:
    paramters:                            # The nearest is "parameters"
      Order: {type: Any}
    steps:
      - name: send
        action: http
        retrys: 2                         # The nearest is "retries"
        parallel: many                    # valid integer
        with:
          urll: "{Env.erp}/{Order.id}"    # The nearest is "url"
          method: FETCH                   # 'GET'
      - name: note
        action: log
        with: {}                          # This is required
      - name: ask
        action: approval
        when: "{Steps.note.skipped}"
        with:
          group: Nobody                   # no group "Nobody"
          question: "{Odrer.id}"          # root "Odrer"
      - name: each
        action: log
        for_each: lines                   # Give a list
        as: Line
        with: {message: "{Line.sku}"}
  hopeless: 7                             # must be a map
triggers:
  orders:
    kind: webhook
    environment: Production
    conditon: "{Item.total} > 1"          # The nearest is "condition"
    delay: soon                           # Write a duration
    recheck: true
    credential: kye                       # no credential "kye"
    routes:
      - {workflow: book, parameter: Order, filter: "{Item.a}"}
      - {workflow: hopeless, filter: "{Item.b}"}
      - {workflow: boook, filter: "{Item.c}"}  # no workflow "boook"
      - {workflow: other}                 # no workflow "other"
tests:
  one:
    events:
      - trigger: order                    # only test: no trigger "order"
        itme: {}                          # The nearest is "item"
      - after: later                      # Write a duration
    results: {send: {}, gone: {}}         # only test: no step "gone"
"""
UNREADABLE = """\
fluxo: 1
workflows:
  a: {steps: [{with: {message: {Name}}}]} # Put a template in quotes
  a: {}                                   # also on line 3
  b: .inf                                 # not a number
"""


@pytest.mark.parametrize(
    ("command", "text"), [("apply", WRONG), ("test", WRONG), ("apply", UNREADABLE)], ids=range(3)
)
def test_each_problem_is_told_once_at_its_line(fluxo, command, text):
    (file := fluxo.folder / "wrong.yaml").write_text(text)
    with pytest.raises(CommandError) as refusal:
        fluxo.command(command, file)
    told = [re.search(r"wrong.yaml: line (\d+): (.*)", line) for line in str(refusal.value).splitlines()[1:]]
    comments = {number: line.partition("# ")[2] for number, line in enumerate(text.splitlines(), 1)}
    expected = {
        number: comment.removeprefix("only test: ")
        for number, comment in comments.items()
        if comment and (command == "test" or not comment.startswith("only test"))
    }
    assert [int(each[1]) for each in told] == list(expected), refusal.value
    assert [each[2] for each in told if expected[int(each[1])] not in each[2]] == []


def test_nothing_of_a_wrong_entry_is_kept(fluxo):
    fluxo.simple()
    before = fluxo.get("export")
    wrong = fluxo.get("export")
    wrong["workflows"]["flow"]["steps"][0] |= {"name": "other", "colour": "red"}
    wrong["triggers"]["hook"]["delay"] = "soon"
    errors = fluxo.api("POST", "apply", wrong).json()["errors"]
    assert [each["path"] for each in errors] == ["workflows.flow.steps[0].colour", "triggers.hook.delay"]
    assert fluxo.get("export") == before
