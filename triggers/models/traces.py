"""The column for an event's trace."""

from fluxo.db.phrases import PhrasedJson


class TraceJson(PhrasedJson):
    phrases = (
        '{"stage":"duplicate","passed":true,"detail":"Its id is new."},',
        '{"stage":"duplicate","passed":true,"detail":"It has no id, so it is new."},',
        '{"stage":"limits","passed":true,"detail":"Within its limits."},',
        '{"stage":"condition","passed":true,"detail":"The condition holds.","clauses":[',
        '{"stage":"route","passed":true,"detail":"Route ',
        '{"stage":"start","passed":true,"detail":"Started run ',
        '{"stage":"',
        '","passed":true,"detail":"',
        '","passed":false,"detail":"',
        '{"clause":"',
        '","value":"',
        " leads to ",
        ", version ",
    )
