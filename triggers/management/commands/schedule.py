from argparse import ArgumentParser
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.core.management import CommandError
from django.utils import timezone as clock

from fluxo.core.management.base import FluxoCommand
from fluxo.expressions import as_moment
from fluxo.schema.problems import unknown
from fluxo.schema.specs import zone_names
from triggers.spec.schedules import Schedule


class Command(FluxoCommand):
    help = "Print the next times of a cron line, and its meaning on standard error."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cron", help='in quotes, such as "0 6 * * 1-5"')
        parser.add_argument("--timezone", default="UTC")
        parser.add_argument("--after", help="an ISO 8601 time; by default now")
        parser.add_argument("--count", type=int, default=5)

    def handle(self, *, cron: str, timezone: str, after: str | None, count: int, **options: Any) -> None:
        schedule = Schedule.read({"cron": cron})
        if timezone not in zone_names():
            raise CommandError(unknown("time zone", timezone, zone_names()))
        zone = ZoneInfo(timezone)
        if not (start := as_moment(after, zone) if after else clock.now()):
            raise CommandError("Write --after as 2027-03-28T06:00, with or without an offset.")
        times = [
            time.astimezone(zone) for time in islice(schedule.times_after(start, zone, start), max(count, 0))
        ]
        self.stderr.write(schedule.words + ("" if times or count < 1 else ", which never occurs"), str)
        for time in times:
            self.stdout.write(time.isoformat())
