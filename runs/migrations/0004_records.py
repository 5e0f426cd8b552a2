import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import fluxo.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_grants_and_rates"),
        ("runs", "0003_payloads"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Signal",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("topic", models.UUIDField(help_text="With a run, the idempotency key of its step.")),
                ("delivered", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="StepRecord",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("number", models.IntegerField()),
                ("step", models.CharField(help_text="Empty if it concerns the whole run.", max_length=100)),
                (
                    "size",
                    models.IntegerField(help_text="In bytes, so that a reader can bound what it loads."),
                ),
                ("data", fluxo.db.fields.JsonText(help_text="Masked.")),
                (
                    "sealed",
                    models.TextField(
                        help_text="The true output, encrypted, if masking changed it.", null=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "step",
                    models.UUIDField(help_text="Its idempotency key.", primary_key=True, serialize=False),
                ),
                ("topic", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="TakenEvent",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("event", models.UUIDField()),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="parent_run",
            field=models.UUIDField(help_text="The run whose `workflow` step started this one.", null=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="position",
            field=models.IntegerField(default=0, help_text="The number of its next record; see `journal`."),
        ),
        migrations.AlterField(
            model_name="run",
            name="steps",
            field=fluxo.db.fields.JsonText(
                default=list, help_text="Its first records, while they are small."
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("parent_run__isnull", False)),
                fields=["parent_run", "key"],
                name="run_by_parent",
            ),
        ),
        migrations.AddField(
            model_name="signal",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                help_text="Null if it is for all subscribers.",
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="steprecord",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="takenevent",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(fields=["run"], name="signal_by_run"),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                condition=models.Q(("delivered", False)), fields=["id"], name="signal_undelivered"
            ),
        ),
        migrations.AddConstraint(
            model_name="steprecord",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="record_number"),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(fields=["topic"], name="subscription_by_topic"),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(fields=["run"], name="subscription_by_run"),
        ),
        migrations.AddConstraint(
            model_name="takenevent",
            constraint=models.UniqueConstraint(fields=("run", "event"), name="taken_once"),
        ),
    ]
