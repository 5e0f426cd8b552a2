import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import fluxo.core.fields
import fluxo.core.keys


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Outage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("began", models.DateTimeField()),
                ("ended", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Subject",
            fields=[
                (
                    "key",
                    models.UUIDField(
                        help_text="A digest of the trigger and the subject.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("uses", fluxo.core.fields.JsonText(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=120)),
                ("definition", fluxo.core.fields.JsonText(default=dict)),
                ("removed_at", models.DateTimeField(blank=True, null=True)),
                ("kind", models.CharField(max_length=100)),
                ("environment", models.CharField(max_length=100)),
                ("enabled", models.BooleanField(default=True)),
                ("cancel_on", fluxo.core.fields.JsonText(null=True)),
                ("expect_every", models.DurationField(null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="core.organization"
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="core.change",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Whole",
            fields=[
                ("key", models.UUIDField(default=fluxo.core.keys.new_key, primary_key=True, serialize=False)),
                ("data", fluxo.core.fields.JsonText()),
            ],
        ),
        migrations.CreateModel(
            name="Seen",
            fields=[
                (
                    "identity",
                    models.UUIDField(
                        help_text="A digest of the trigger, the source and the event id.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("fingerprint", models.UUIDField(help_text="A digest of the item.")),
                ("trigger_run", models.UUIDField()),
                ("event", models.UUIDField()),
                ("verdict", models.CharField(max_length=10)),
                ("run", models.UUIDField(null=True)),
                ("seen_at", models.DateTimeField()),
                ("forget_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("forget_at__isnull", False)),
                        fields=["forget_at"],
                        name="seen_forget",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TriggerState",
            fields=[
                (
                    "trigger",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="state",
                        serialize=False,
                        to="triggers.trigger",
                    ),
                ),
                ("next_fire_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "schedule_set_at",
                    models.DateTimeField(
                        help_text="Where an interval without `from` counts from.", null=True
                    ),
                ),
                (
                    "heard_at",
                    models.DateTimeField(
                        help_text="Where `expect_every` counts from, pruning or not.", null=True
                    ),
                ),
                (
                    "data",
                    fluxo.core.fields.JsonText(default=dict, help_text="The kind's own, such as a cursor."),
                ),
                (
                    "error",
                    fluxo.core.fields.SafeText(
                        blank=True, help_text="Why the trigger is failing; empty while it is not."
                    ),
                ),
                (
                    "waiting_for",
                    fluxo.core.fields.SafeText(
                        blank=True, help_text="Why its work cannot begin, such as a missing agent."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hour", models.DateTimeField()),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("started", "Started"),
                            ("held", "Held"),
                            ("duplicate", "Duplicate"),
                            ("primed", "Primed"),
                            ("filtered", "Filtered"),
                            ("no_route", "No Route"),
                            ("limited", "Limited"),
                            ("missed", "Missed"),
                            ("overlap", "Overlap"),
                            ("debounced", "Debounced"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                            ("too_deep", "Too Deep"),
                            ("inactive", "Inactive"),
                            ("rejected", "Rejected"),
                            ("error", "Error"),
                        ],
                        max_length=10,
                    ),
                ),
                ("route", models.IntegerField(help_text="-1 for none.")),
                (
                    "shard",
                    models.IntegerField(
                        help_text="Processes add to different rows, so that they do not wait for each other."
                    ),
                ),
                ("count", models.BigIntegerField()),
                (
                    "trigger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="triggers.trigger",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Route",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.IntegerField()),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="routes", to="runs.workflow"
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="routes",
                        to="triggers.trigger",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Alarm",
            fields=[
                ("key", models.UUIDField(default=fluxo.core.keys.new_key, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("silent", "Silent"),
                            ("failing", "Failing"),
                            ("overdue", "Overdue"),
                            ("waiting", "Waiting"),
                            ("runs_failing", "Runs Failing"),
                            ("dead_letters", "Dead Letters"),
                        ],
                        max_length=20,
                    ),
                ),
                ("message", fluxo.core.fields.SafeText()),
                ("open_as", models.CharField(max_length=100, null=True, unique=True)),
                ("began_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="core.organization"
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="alarms",
                        to="triggers.trigger",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TriggerRun",
            fields=[
                ("key", models.UUIDField(default=fluxo.core.keys.new_key, primary_key=True, serialize=False)),
                ("environment", models.CharField(max_length=100)),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("call", "Call"),
                            ("schedule", "Schedule"),
                            ("by_hand", "Start now"),
                            ("submit", "Submit"),
                            ("change", "Change"),
                            ("replay", "Replay"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("aborted", "Aborted"),
                        ],
                        default="succeeded",
                        max_length=10,
                    ),
                ),
                ("received", fluxo.core.fields.JsonText(null=True)),
                ("log", fluxo.core.fields.JsonText(default=list)),
                (
                    "quiet",
                    models.BooleanField(
                        default=False, help_text="Found nothing: hidden by default, and kept for a day."
                    ),
                ),
                (
                    "actor",
                    models.CharField(
                        blank=True, help_text="Who asked for it, if anyone did.", max_length=200
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "organization",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="core.organization",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="triggers.trigger",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("key", models.UUIDField(default=fluxo.core.keys.new_key, primary_key=True, serialize=False)),
                ("environment", models.CharField(max_length=100)),
                (
                    "revision",
                    models.BigIntegerField(
                        help_text="The change that holds the definition as it was.", null=True
                    ),
                ),
                ("event_id", fluxo.core.fields.SafeText()),
                ("subject", fluxo.core.fields.SafeText(null=True)),
                ("id_key", models.UUIDField(null=True)),
                ("subject_key", models.UUIDField(null=True)),
                ("contact_key", models.UUIDField(null=True)),
                ("item", fluxo.core.fields.JsonText(null=True)),
                (
                    "envelope",
                    fluxo.core.fields.JsonText(
                        default=dict, help_text="The rest of the event as it came in."
                    ),
                ),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("started", "Started"),
                            ("held", "Held"),
                            ("duplicate", "Duplicate"),
                            ("primed", "Primed"),
                            ("filtered", "Filtered"),
                            ("no_route", "No Route"),
                            ("limited", "Limited"),
                            ("missed", "Missed"),
                            ("overlap", "Overlap"),
                            ("debounced", "Debounced"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                            ("too_deep", "Too Deep"),
                            ("inactive", "Inactive"),
                            ("rejected", "Rejected"),
                            ("error", "Error"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason", fluxo.core.fields.SafeText()),
                ("trace", fluxo.core.fields.JsonText(default=list)),
                ("route", models.IntegerField(null=True)),
                ("run", models.UUIDField(null=True)),
                ("duplicate_of", models.UUIDField(help_text="The first event with this id.", null=True)),
                ("replay_of", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "organization",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="core.organization",
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="triggers.trigger",
                    ),
                ),
                (
                    "trigger_run",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="triggers.triggerrun",
                    ),
                ),
                (
                    "whole",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="triggers.whole",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="triggers.event",
                    ),
                ),
                ("subject_key", models.UUIDField()),
                ("given", fluxo.core.fields.JsonText(help_text="The parameters that the route gave.")),
                ("planned_at", models.DateTimeField()),
                (
                    "quiet_at",
                    models.DateTimeField(help_text="Until then, a newer event replaces this one.", null=True),
                ),
                ("expires_at", models.DateTimeField(null=True)),
                ("in_line", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField(help_text="When a worker next looks at it.", null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="core.organization",
                    ),
                ),
                (
                    "trigger",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="triggers.trigger",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "held run",
            },
        ),
        migrations.AddConstraint(
            model_name="trigger",
            constraint=models.UniqueConstraint(fields=("organization", "slug"), name="trigger_slug"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                fields=("trigger", "hour", "verdict", "route", "shard"), name="tally_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="route",
            constraint=models.UniqueConstraint(fields=("trigger", "position"), name="route_position"),
        ),
        migrations.AddIndex(
            model_name="triggerrun",
            index=models.Index(fields=["organization", "key"], name="trigger_run_by_organization"),
        ),
        migrations.AddIndex(
            model_name="triggerrun",
            index=models.Index(fields=["trigger", "key"], name="trigger_run_by_trigger"),
        ),
        migrations.AddIndex(
            model_name="triggerrun",
            index=models.Index(condition=models.Q(("quiet", True)), fields=["key"], name="trigger_run_quiet"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["organization", "key"], name="event_by_organization"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["trigger", "key"], name="event_by_trigger"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["trigger_run", "key"], name="event_by_trigger_run"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("id_key__isnull", False)), fields=["id_key", "key"], name="event_by_id"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("subject_key__isnull", False)),
                fields=["subject_key", "key"],
                name="event_by_subject",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("contact_key__isnull", False)),
                fields=["contact_key", "key"],
                name="event_by_contact",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("replay_of__isnull", False)),
                fields=["replay_of", "key"],
                name="event_by_original",
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("whole__isnull", False)), fields=["whole", "key"], name="event_by_whole"
            ),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["due_at", "trigger"], name="hold_due"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(fields=["trigger", "due_at", "event"], name="hold_by_trigger"),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(
                fields=["subject_key", "in_line", "planned_at", "event"], name="hold_by_subject"
            ),
        ),
    ]
