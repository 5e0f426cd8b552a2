"""Random histories, done to Fluxo and to a model that keeps its own account of what must have happened."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from fluxo.work import periodic
from tests.support.documents import webhook, workflow
from tests.support.shop import CHANNEL, Shop, rule, tracked

IDS = ["A-3", "A-31", "A-311", "B-3"]  # each holds another's text
PEOPLE = ["ann", "anna", "bo"]
WEBHOOKS, RULES = ["orders", "parcels", "pairs"], ["paid", "rich"]
KEPT, DELAY = timedelta(days=30), timedelta(minutes=30)


@dataclass
class Setting:
    least: int = 500
    delayed: bool = False
    enabled: bool = True


@dataclass(eq=False)
class Attempt:
    """One stored event."""

    trigger: str
    id: str | None
    who: str
    value: int
    original: "Attempt | None" = None
    verdict: str = ""
    key: str = ""
    came: datetime = None
    due: datetime | None = None
    started: datetime | None = None


@dataclass
class Noted:
    """One entry of a contact's history. `skipped` is the verdict if the rule stored no event for it."""

    trigger: str
    id: str | None
    who: str
    came: datetime
    skipped: str | None


class History:
    def __init__(self, fluxo, clock, seed):
        self.fluxo, self.clock, self.chance = fluxo, clock, random.Random(seed)
        self.settings = {slug: Setting(delayed=slug in ("orders", "paid")) for slug in WEBHOOKS + RULES}
        self.attempts, self.noted, self.points = [], [], {}
        self.ledger, self.refused, self.tracked_ids = {}, {}, []
        self.values = iter(self.chance.sample(range(1, 1000), 500))
        self.began = timezone.now()
        self.shop = Shop(fluxo)
        self._apply()

    def step(self):
        weights = {
            self.call: 6, self.track: 4, self.load: 3, self.edit: 4, self.switch: 2, self.end_a_hold: 2,
            self.replay_one: 2, self.replay_filtered: 3, self.delete_a_contact: 1, self.wait_and_prune: 1,
        }  # fmt: skip
        self.chance.choices(list(weights), list(weights.values()))[0]()
        self._wait(timedelta(minutes=11))

    # What people and senders do

    def call(self):
        trigger, id = self.chance.choice(WEBHOOKS), self.chance.choice(IDS)
        items = [
            {"who": self.chance.choice(PEOPLE), "n": next(self.values)}
            for _ in range(1 + (trigger == "parcels"))
        ]
        self.fluxo.call(items if trigger == "parcels" else items[0], trigger, id=id)
        if not self.settings[trigger].enabled:
            self.refused |= {
                (trigger, word): timezone.now() for word in (id, *(item["who"] for item in items))
            }
            return
        for index, item in enumerate(items):
            own = f"{id}#{index}" if trigger == "parcels" else id
            attempt = Attempt(trigger, own, item["who"], item["n"])
            self._decide(attempt, is_repeat=self.ledger.setdefault((trigger, own), attempt) is not attempt)

    def track(self):
        who, id = self.chance.choice(PEOPLE), f"E-{len(self.tracked_ids)}"
        self.tracked_ids.append(id)
        self.shop.track(who, "paid", id=id)
        self._happened("paid", id, who, self.points.setdefault(who, 0), is_import=False)

    def load(self):
        rows = {who: next(self.values) for who in self.chance.sample(PEOPLE, 2)}
        self.shop.load("id,points\n" + "".join(f"{who},{points}\n" for who, points in rows.items()))
        self.points |= rows
        for who, points in rows.items():
            self._happened("rich", None, who, points, is_import=True)

    def edit(self):
        setting = self.chance.choice(list(self.settings.values()))
        setting.least, setting.delayed = self.chance.choice([1, 300, 600, 1000]), self.chance.random() < 0.5
        self._apply()

    def switch(self):
        off = [each for each in self.settings.values() if not each.enabled]
        setting = self.chance.choice(off * 3 + list(self.settings.values()))
        setting.enabled = not setting.enabled
        self._apply()

    def end_a_hold(self):
        if held := [each for each in self.attempts if each.verdict == "held"]:
            attempt, how = self.chance.choice(held), self.chance.choice(["start", "cancel"])
            self.fluxo.post(f"events/{attempt.key}/{how}")
            self._release(attempt, may_start=how == "start")

    def replay_one(self):
        if ended := [each for each in self.attempts if each.verdict not in ("held", "duplicate")]:
            attempt = self.chance.choice(ended)
            self.fluxo.post(f"events/{attempt.key}/replay")
            self._replay(attempt.original if attempt.original in self.attempts else attempt)

    def replay_filtered(self):
        trigger = self.chance.choice(WEBHOOKS + RULES)
        wanted = [
            each
            for each in self.attempts
            if (each.trigger, each.original, self._tries(each)[-1].verdict) == (trigger, None, "filtered")
            and not any(replay.verdict in ("started", "held") for replay in self._tries(each)[1:])
        ]
        filters = {"trigger": trigger, "verdict": "filtered"}
        counts = [
            self.fluxo.post("events/replay", filters | {"dry_run": dry})["count"] for dry in (True, False) * 2
        ]
        assert counts == [len(wanted), len(wanted), 0, 0]
        for each in wanted:
            self._replay(each)

    def delete_a_contact(self):
        if (who := self.chance.choice(PEOPLE)) in self.points:
            self.shop.ok("DELETE", f"contacts/{who}")
            del self.points[who]
            self.noted = [each for each in self.noted if each.who != who]
            for each in self.attempts:
                if each.trigger in RULES and (each.who, each.verdict) == (who, "held"):
                    each.verdict = "cancelled"

    def wait_and_prune(self):
        self._wait(timedelta(days=17))
        periodic.prune.run()
        cutoff = timezone.now() - KEPT
        self.attempts = [each for each in self.attempts if (each.started or each.came) > cutoff]
        self.noted = [each for each in self.noted if each.came > cutoff]
        self.refused = {call: came for call, came in self.refused.items() if came > cutoff}

    # What must follow

    def _apply(self):
        made = {
            "orders": webhook(subject="{Item.who}"),
            "parcels": webhook(subject="{Item.who}", items="{Item}"),
            "pairs": webhook(subject="{Item.who}", batch={"size": 2, "within": "30m"}),
            "paid": tracked("paid"),
            "rich": rule(),
        }
        for slug, setting in self.settings.items():
            value = "{Contact.points}" if slug in RULES else "{Item.n}"
            made[slug] |= {"condition": f"{value} >= {setting.least}", "enabled": setting.enabled}
            made[slug] |= (
                {"delay": "30m", "recheck": slug in RULES} if setting.delayed and slug != "pairs" else {}
            )
        self.fluxo.apply(
            channels={"shop": CHANNEL}, workflows={"flow": workflow(several_triggers=True)}, triggers=made
        )

    def _happened(self, trigger, id, who, points, is_import):
        setting = self.settings[trigger]
        skipped = (
            "inactive"
            if not setting.enabled
            else "filtered"
            if is_import and points < setting.least
            else None
        )
        self.noted.append(Noted(trigger, id, who, timezone.now(), skipped))
        if not skipped:
            self._decide(Attempt(trigger, id, who, points))

    def _replay(self, original):
        self._decide(Attempt(original.trigger, original.id, original.who, original.value, original))

    def _decide(self, attempt, is_repeat=False):
        setting, attempt.came = self.settings[attempt.trigger], timezone.now()
        attempt.due = attempt.came + DELAY
        if is_repeat:
            attempt.verdict = "duplicate"
        elif attempt.trigger in RULES and attempt.who not in self.points:
            attempt.verdict = "cancelled"
        elif attempt.value < setting.least:
            attempt.verdict = "filtered"
        elif attempt.trigger == "pairs":
            attempt.verdict = "held"
            for other in self._batch_of(attempt)[-1:]:
                if other.due > attempt.came:
                    attempt.due = other.due = attempt.came
        else:
            attempt.verdict, attempt.started = (
                ("held", None) if setting.delayed else ("started", attempt.came)
            )
        self.attempts.append(attempt)

    def _batch_of(self, attempt):
        return [
            each
            for each in self.attempts
            if (each.trigger, each.who, each.verdict) == ("pairs", attempt.who, "held")
        ]

    def _release(self, attempt, may_start):
        setting = self.settings[attempt.trigger]
        if not may_start:
            attempt.verdict = "cancelled"
        elif attempt.trigger in RULES and setting.delayed and self.points[attempt.who] < setting.least:
            attempt.verdict = "filtered"
        else:
            attempt.verdict, attempt.started = "started", timezone.now()

    def _wait(self, time):
        self.fluxo.work()
        self.clock.live(seconds=time.total_seconds())
        self.fluxo.work()
        for each in self.attempts:
            if each.verdict == "held" and each.due <= timezone.now():
                self._release(each, may_start=self.settings[each.trigger].enabled)
        stored = self.fluxo.events()
        assert [(each["trigger"], each["subject"], each["verdict"]) for each in stored] == [
            (each.trigger, each.who, each.verdict) for each in self.attempts
        ]
        for attempt, event in zip(self.attempts, stored, strict=True):
            attempt.key = event["key"]

    def _tries(self, original):
        return [original, *(each for each in self.attempts if each.original is original)]

    # The answers that are true

    def _refused_with(self, word):
        return {trigger: (None, None, "text") for trigger, own in self.refused if own == word}

    def about_id(self, id):
        """By trigger: the verdict, the event's key if one is stored, and how it matched."""
        answers = self._refused_with(id)
        answers |= {each.trigger: (each.skipped, None, "exact") for each in self.noted if each.id == id}
        for each in (*self.ledger.values(), *self.attempts):
            if each.id in (id, f"{id}#0"):
                answers[each.trigger] = (each.verdict, each.key if each in self.attempts else None, "exact")
        return answers

    def about_subject(self, who):
        answers = self._refused_with(who) | {
            each.trigger: (each.verdict, each.key, "exact") for each in self.attempts if each.who == who
        }
        last = {each.trigger: each for each in self.noted if each.who == who}
        return answers | {
            trigger: (each.skipped, None, "exact") for trigger, each in last.items() if each.skipped
        }

    def latest_attempts(self, trigger):
        originals = {}
        for each in self.attempts:
            if each.trigger == trigger:
                originals[each.original or each] = each
        replayed = {each.original for each in self.attempts}
        return [each for each in originals.values() if each not in replayed]
