from pathlib import Path

import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import fluxo.core.fields
import fluxo.core.keys
import triggers.contacts.models


def add_row_triggers(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute(Path(__file__).with_name("row_triggers.sql").read_text(), params=None)


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Channel",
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
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="core.organization"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Contact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(max_length=200, verbose_name="id")),
                ("attributes", triggers.contacts.models.JsonObject(default=dict)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        default=django.utils.timezone.now,
                    ),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="contacts",
                        to="contacts.channel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                ("key", models.UUIDField(default=fluxo.core.keys.new_key, primary_key=True, serialize=False)),
                ("queue", fluxo.core.fields.SafeText()),
                ("reason", fluxo.core.fields.SafeText()),
                ("content", fluxo.core.fields.JsonText()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "organization",
                    models.ForeignKey(
                        help_text="A queue message has none.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="core.organization",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Happening",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("attribute_change", "Attributes"),
                            ("audience_membership", "Membership"),
                            ("friend_track_event", "Tracked"),
                            ("form_submitted", "Form"),
                            ("campaign_click", "Click"),
                        ],
                        max_length=40,
                    ),
                ),
                ("item", models.TextField(help_text="JSON, unless someone's SQL wrote something else.")),
                ("event_id", models.CharField(max_length=200, null=True)),
                ("origin", fluxo.core.fields.SafeText(db_default="SQL")),
                ("in_batch", models.BooleanField(db_default=False)),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "contact",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="contacts.contact",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("key", models.UUIDField(default=fluxo.core.keys.new_key, primary_key=True, serialize=False)),
                ("name", fluxo.core.fields.SafeText(blank=True)),
                ("actor", models.CharField(max_length=200)),
                ("options", fluxo.core.fields.JsonText(default=dict)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("uploading", "Uploading"),
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("previewed", "Previewed"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        default="uploading",
                        max_length=10,
                    ),
                ),
                ("error", fluxo.core.fields.SafeText(blank=True)),
                (
                    "columns",
                    fluxo.core.fields.JsonText(
                        help_text="How each column is read, once the whole file is surveyed.", null=True
                    ),
                ),
                (
                    "sample",
                    fluxo.core.fields.JsonText(default=list, help_text="The first rows, as they are read."),
                ),
                ("rows", models.IntegerField(null=True)),
                ("line", models.IntegerField(default=0, help_text="Rows up to this line are done.")),
                ("created", models.IntegerField(default=0)),
                ("updated", models.IntegerField(default=0)),
                ("unchanged", models.IntegerField(default=0)),
                ("refused", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="contacts.channel"
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="core.organization"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ImportPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.BinaryField()),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="contacts.import",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("audience", models.CharField(max_length=100)),
                (
                    "contact",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="contacts.contact",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pending",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("queue", models.CharField(max_length=40)),
                ("kind", models.CharField(max_length=40)),
                ("event_id", models.CharField(max_length=200, null=True)),
                ("item", models.TextField()),
                ("snapshot", models.TextField(help_text="{Contact} right after the change.")),
                ("chain", models.TextField(db_default="[]", help_text="The triggers whose runs led to it.")),
                ("created_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "channel",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="contacts.channel",
                    ),
                ),
                (
                    "contact",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="contacts.contact",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RefusedRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("line", models.IntegerField()),
                ("message", fluxo.core.fields.SafeText()),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refused_rows",
                        to="contacts.import",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="channel",
            constraint=models.UniqueConstraint(fields=("organization", "slug"), name="channel_slug"),
        ),
        migrations.AddConstraint(
            model_name="contact",
            constraint=models.UniqueConstraint(fields=("channel", "external_id"), name="contact_once"),
        ),
        migrations.AddIndex(
            model_name="happening",
            index=models.Index(fields=["contact", "id"], name="happening_by_contact"),
        ),
        migrations.AddIndex(
            model_name="happening",
            index=models.Index(
                condition=models.Q(("event_id__isnull", False)), fields=["event_id"], name="happening_by_id"
            ),
        ),
        migrations.AddIndex(
            model_name="membership",
            index=models.Index(fields=["audience", "contact"], name="membership_by_audience"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("contact", "audience"), name="membership_once"),
        ),
        migrations.AddIndex(
            model_name="pending",
            index=models.Index(fields=["queue", "channel", "id"], name="pending_in_order"),
        ),
        migrations.AddIndex(
            model_name="refusedrow",
            index=models.Index(fields=["owner", "line"], name="refused_row_by_line"),
        ),
        migrations.RunPython(add_row_triggers),
    ]
