import codecs
import json
from decimal import Decimal
from urllib.parse import urlencode

import pytest
import xmltodict
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxo import jsontext
from tests.support.documents import webhook, workflow
from tests.support.webhooks import FORM, TYPES, XML, errors, started, typed
from triggers.kinds.webhook import refusals
from triggers.models import Event

JSON = "application/json"
XSD = """<?xml version="1.0" encoding="UTF-16"?>
<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:s" elementFormDefault="qualified">
  <xs:element name="S"><xs:complexType><xs:sequence>
    <xs:element name="Reference" type="xs:string"/>
    <xs:element name="Lines" minOccurs="0" maxOccurs="9"><xs:complexType><xs:sequence>
      <xs:element name="Quantity" type="xs:byte"/>
    </xs:sequence></xs:complexType></xs:element>
  </xs:sequence></xs:complexType></xs:element>
</xs:schema>"""


def item_of(fluxo, body, content_type):
    """What a call becomes, with every digit."""
    response = fluxo.call(body if isinstance(body, bytes) else body.encode(), content_type=content_type)
    assert response.status_code == 200, response.content
    return Event.objects.get(trigger_run=response.json()["key"]).item


def test_json_arrives_intact_or_is_refused(fluxo, receiver):
    step = {
        "name": "send",
        "action": "http",
        "with": {"method": "POST", "url": receiver.url, "json": "{Data}"},
    }
    fluxo.simple(step, condition="{Item.n} == 9007199254740993123", **{"with": {"event_id": "{Item.n}"}})
    body = b'{"n":9007199254740993123,"price":0.10,"text":"a\\u0000b"}'
    item_of(fluxo, codecs.BOM_UTF8 + body, "application/vnd.api+json; charset=utf-8")
    fluxo.call({"n": 9007199254740993124})
    fluxo.work()
    assert [request.body for request in receiver.requests] == [body]
    assert [(event["id"][-3:], event["verdict"]) for event in fluxo.events()] == [
        ("123", "started"),
        ("124", "filtered"),
    ]
    for bad, message in {
        b'"\\ud800"': "not JSON",
        b'["\xc3\xa9",\n NaN]': "invalid character in line 2, at NaN]",
        b'"K\xf6ln"': "not valid UTF-8",
        b"1e-99999": "exponent is past the limit",
        b"[" * 65 + b"]" * 65: "limit of 64",
        b"[" * 100_000: "limit of 64",
    }.items():
        assert message in errors(fluxo.call(bad))[""]
    assert "is not known" in errors(fluxo.call(b"1", content_type=f"{JSON}; charset=punycode"))[""]
    assert "uncompressed" in errors(fluxo.call(b"1", headers={"Content-Encoding": "gzip"}))[""]


@pytest.mark.once
def test_a_response_lists_a_hundred_errors_and_of_huge_data_the_first(fluxo):
    typed(fluxo)
    assert len(errors(fluxo.call({"Reference": "a", "Tags": [1] * 200}))) == 100
    assert list(errors(fluxo.call({"Reference": "a", "Tags": ["a"] + [1] * 100_000}))) == ["Shipment.Tags[1]"]


@pytest.mark.once
def test_xml_takes_the_shape_of_the_type(fluxo):
    typed(fluxo, data_type="xml")
    line, shaped = "<Code>007</Code><Quantity> 2 </Quantity>", {"Code": "007", "Quantity": 2}
    for inside, expected in {
        f"<Lines>{line}</Lines>": {"Lines": [shaped]},
        f"<Lines>{line}</Lines>\n<Lines>{line}</Lines>": {"Lines": [shaped] * 2},
        f"<Lines><Line>{line}</Line></Lines>": {"Lines": [shaped]},
        f'<Lines n="2">\n<Line>{line}</Line><Line>{line}</Line></Lines>': {"Lines": [shaped] * 2},
        "<Lines><Code>1</Code></Lines>": {"Lines": [{"Code": "1"}]},
        "<Lines>\n</Lines><Tags>1</Tags>": {"Lines": [], "Tags": ["1"]},
        "<Tags><Tag>a</Tag></Tags>": {"Tags": ["a"]},
        '<Weight unit="kg">2.50</Weight><Fragile>True</Fragile>': {
            "Weight": Decimal("2.50"),
            "Fragile": True,
        },
        "<Weight>9007199254740993123</Weight>": {"Weight": 9007199254740993123},
        "<Weight/><Due></Due><Other/>": {"Other": ""},
        '<Weight i:nil="true"/><Other i:nil="true"/>': {"Other": None},
        '<n:Other n:id="1" i:type="x">a<![CDATA[<b>]]><!-- c --></n:Other>': {
            "Other": {"@id": "1", "#text": "a<b>"}
        },
    }.items():
        spaces = 'xmlns="urn:s" xmlns:n="urn:n" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"'
        body = f"<Any {spaces}><Reference> 12 </Reference>{inside}</Any>"
        assert item_of(fluxo, body, "text/xml") == {"Reference": " 12 "} | expected
    misfit = b"<S><Weight>2,5</Weight><Lines><Quantity>1</Quantity></Lines><Lines><Quantity>1.5</Quantity></Lines></S>"
    assert errors(fluxo.call(misfit, content_type=XML)).keys() == {
        "Shipment.Reference",
        "Shipment.Weight",
        "Shipment.Lines[1].Quantity",
    }


@pytest.mark.once
def test_the_encoding_that_xml_declares_is_honoured_and_a_dtd_is_refused(fluxo, receiver):
    typed(fluxo, "Text", data_type="xml")
    for encoding, text in {
        "windows-1252": "€ é",
        "Shift_JIS": "東京",
        "UTF-16": "東京",
        "utf-8-sig": "é",
    }.items():
        body = f'<?xml version="1.0" encoding="{encoding}"?><a>{text}</a>'.encode(encoding)
        assert item_of(fluxo, body, XML) == text
    assert item_of(fluxo, '<?xml version="1.0" encoding="utf-16"?><a>é</a>', f"{XML}; charset=utf-8") == "é"
    for bad, message in {
        f'<!DOCTYPE a SYSTEM "{receiver.url}"><a/>': "DTD is refused",
        '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>': "DTD is refused",
        "<a>\n<b></a>": "mismatched tag: line 2",
        "<a>" * 100_000: "limit of 64",
    }.items():
        assert message in errors(fluxo.call(bad.encode(), content_type=XML))[""]
    assert not receiver.requests


@pytest.mark.once
def test_a_form_takes_the_shape_of_the_type(fluxo):
    typed(fluxo, data_type="form")
    for fields, expected in {
        "Tags=a&Weight=3&Fragile=on&Due=\r\n": {"Tags": ["a"], "Weight": 3, "Fragile": True},
        "Tags=a&Tags=K%C3%B6ln+1": {"Tags": ["a", "Köln 1"]},
        "Tags[]=a&Tags%5B%5D=b&a.b=1": {"Tags": ["a", "b"], "a.b": "1"},
        "Lines[0][Quantity]=2&Lines[0].Code=007": {"Lines": [{"Quantity": 2, "Code": "007"}]},
        "Lines[10][Code]=b&Lines[9][Code]=a": {"Lines": [{"Code": "a"}, {"Code": "b"}]},
    }.items():
        assert item_of(fluxo, f"Reference=1&{fields}", FORM) == {"Reference": "1"} | expected
    assert errors(fluxo.call(b"Reference=1&Due=31.01.2027", content_type=FORM)) == {
        "Shipment.Due": '"31.01.2027" is not a "date". Write it as 2027-01-31.'
    }
    assert item_of(fluxo, "Reference=K%F6ln", f"{FORM}; charset=iso-8859-1") == {"Reference": "Köln"}
    for bad, message in {
        "Reference=K%F6ln": "not valid UTF-8",
        "a=1&a[b]=2": "both as a value and with parts",
        "Lines[][Code]=1": "Number the elements",
        '{"Reference": "1"}': "not a form",
        "a" + "[b]" * 64 + "=1": "limit of 64",
        "a&" * 50_000: "limit of 50,000",
    }.items():
        assert message in str(errors(fluxo.call(bad.encode(), content_type=FORM)))


@pytest.mark.once
def test_each_element_of_an_xml_batch_is_shaped_by_the_route_that_it_takes(fluxo):
    routes = [
        {"filter": "{Item.Reference} != null", "workflow": "ship", "parameter": "Data"},
        {"workflow": "count", "parameters": {"Data": "{Item.weight}"}},
    ]
    fluxo.apply(
        types=TYPES,
        workflows={
            name: workflow(parameters={"Data": {"type": type}})
            for name, type in (("ship", "Shipment"), ("count", "Integer"))
        },
        triggers={"hook": webhook(routes=routes, items="{Item.order}", **{"with": {"data_type": "xml"}})},
    )
    one, other = "<Order><Reference>1</Reference><Tags>2</Tags></Order>", "<Order><Weight>3</Weight></Order>"
    for orders in (one, other + one, ""):
        assert fluxo.call(f"<Orders>{orders}</Orders>".encode(), content_type=XML).status_code == 200
    assert started(fluxo) == [{"Reference": "1", "Tags": ["2"]}, 3, {"Reference": "1", "Tags": ["2"]}]


@pytest.mark.once
def test_a_json_schema_leads_and_checks_the_data_too(fluxo):
    schema = {
        "properties": {"n": {"$ref": "#/$defs/n"}, "line": {"$ref": "Line"}},
        "$defs": {"n": {"enum": [1, 2]}},
    }
    typed(fluxo, "Any", data_type="form", schema=json.dumps(schema))
    assert item_of(fluxo, "n=2&line[Quantity]=3", FORM) == {"n": 2, "line": {"Quantity": 3}}
    assert errors(fluxo.call(b"n=3", content_type=FORM)).keys() == {"Shipment.n"}


@pytest.mark.once
def test_an_xsd_checks_the_document_and_no_schema_is_ever_fetched(fluxo, receiver):
    typed(fluxo, data_type="xml", schema=XSD)
    hint = f'xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:schemaLocation="urn:s {receiver.url}"'
    lines = "<Lines><Quantity>1</Quantity></Lines><Lines><Quantity>{}</Quantity></Lines>"
    body = f'<?xml version="1.0" encoding="Shift_JIS"?><S xmlns="urn:s" {hint}><Reference>東</Reference>{lines}</S>'
    assert item_of(fluxo, body.format(2).encode("shift_jis"), XML)["Reference"] == "東"
    assert errors(fluxo.call(body.format(200).encode("shift_jis"), content_type=XML)).keys() == {
        "Shipment.Lines[1].Quantity"
    }
    assert errors(fluxo.call(b"<S><Reference>a</Reference></S>", content_type=XML)).keys() == {"Shipment"}

    outside = [
        f'<xs:include schemaLocation="{receiver.url}"/>',
        f'<xs:import namespace="urn:o" schemaLocation="{receiver.url}"/>',
    ]
    for schema in (
        {"$ref": receiver.url},
        *(XSD.replace("<xs:element", f"{each}<xs:element", 1) for each in outside),
    ):
        with pytest.raises(CommandError, match="never fetches"):
            typed(fluxo, data_type="xml", schema=schema)
    assert not receiver.requests


texts = st.text(st.characters(exclude_categories=("Cc", "Cs", "Cn")), max_size=8)
lines = st.fixed_dictionaries({"Code": texts}, optional={"Quantity": st.integers(1, 10**25)})
shipments = st.fixed_dictionaries(
    {"Reference": texts},
    optional={
        "Weight": st.decimals(3, 10**20, places=3),
        "Fragile": st.booleans(),
        "Tags": st.lists(texts.filter(str.strip), min_size=1, max_size=2),
        "Lines": st.lists(lines, min_size=1, max_size=2),
    },
)


def as_form(shipment):
    fields = {
        f"Lines[{n}][{name}]": value
        for n, line in enumerate(shipment.get("Lines", ()))
        for name, value in line.items()
    }
    return urlencode(
        fields | {name: value for name, value in shipment.items() if name != "Lines"}, doseq=True
    )


WRITERS = {
    "json": (JSON, jsontext.dumps),
    "xml": (XML, lambda shipment: xmltodict.unparse({"Shipment": shipment}, pretty=True)),
    "form": (FORM, as_form),
}
NOISE = [
    *'{}[]<>/"&=%.,:\\-e0 ',
    "\0",
    "1e999999999",
    "\\ud800",
    "&#0;",
    "%ff",
    "[]",
    "<Lines>",
    "<Lines/>",
    "null",
    "9" * 5000,
]


@pytest.mark.once
@pytest.mark.parametrize("data_type", WRITERS)
def test_any_shipment_arrives_the_same_in_each_format_and_no_damage_gives_a_500(
    fluxo, data_type, monkeypatch
):
    monkeypatch.setattr(refusals, "STORED_A_MINUTE", 10_000)
    typed(fluxo, data_type=data_type)
    content_type, write = WRITERS[data_type]
    damage = st.tuples(
        st.integers(0, 200), st.integers(0, 3), st.sampled_from(NOISE).map(str.encode) | st.binary(max_size=3)
    )

    @settings(max_examples=40)
    @given(shipments, st.lists(damage, min_size=1, max_size=3))
    def check(shipment, damages):
        body = write(shipment).encode()
        assert item_of(fluxo, body, content_type) == shipment
        for place, cut, noise in damages:
            place %= len(body) + 1
            body = body[:place] + noise + body[place + cut :]
            assert fluxo.call(body, content_type=content_type).status_code in (200, 400)

    check()
