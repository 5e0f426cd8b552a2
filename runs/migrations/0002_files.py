import django.db.models.deletion
from django.db import migrations, models

import fluxo.db.fields
import fluxo.db.keys


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredFile",
            fields=[
                ("key", models.UUIDField(default=fluxo.db.keys.new_key, primary_key=True, serialize=False)),
                ("run", models.UUIDField()),
                ("step", models.CharField(max_length=100)),
                (
                    "content_key",
                    models.UUIDField(db_index=True, help_text="What values hold in place of the content."),
                ),
                ("name", fluxo.db.fields.SafeText()),
                ("content_type", models.TextField()),
                ("size", models.BigIntegerField()),
                (
                    "secret",
                    models.BooleanField(help_text="The content is encrypted, and only steps can read it."),
                ),
                ("content", models.BinaryField()),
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
            ],
            options={
                "verbose_name": "file",
                "constraints": [
                    models.UniqueConstraint(fields=("run", "content_key"), name="file_once_per_run")
                ],
            },
        ),
    ]
