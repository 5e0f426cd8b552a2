from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_grants_and_rates"),
        ("triggers", "0003_throttle_and_batch"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="alarm",
            name="kind",
            field=models.CharField(
                choices=[
                    ("silent", "Silent"),
                    ("failing", "Failing"),
                    ("overdue", "Overdue"),
                    ("waiting", "Waiting"),
                    ("runs_failing", "Runs Failing"),
                    ("runs_retrying", "Runs Retrying"),
                    ("dead_letters", "Dead Letters"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddIndex(
            model_name="triggerrun",
            index=models.Index(
                condition=models.Q(("status", "failed")), fields=["trigger", "key"], name="trigger_run_failed"
            ),
        ),
    ]
