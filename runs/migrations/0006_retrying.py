from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0003_grants_and_rates"),
        ("runs", "0005_callers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="retrying",
            field=models.BooleanField(
                help_text="True while a failed step waits to be tried again.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("retrying", True)), fields=["group"], name="run_retrying"),
        ),
    ]
