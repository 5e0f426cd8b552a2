from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_records"),
    ]

    operations = [
        migrations.CreateModel(
            name="Caller",
            fields=[
                ("event", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "waiting",
                    models.IntegerField(
                        default=1, help_text="Open connections: the call's, and its duplicates'."
                    ),
                ),
                (
                    "gone_at",
                    models.DateTimeField(
                        help_text="After this none is open, even if a crash kept it from saying so."
                    ),
                ),
                ("response", models.TextField(help_text="Encrypted, since it may hold secrets.", null=True)),
            ],
        ),
    ]
