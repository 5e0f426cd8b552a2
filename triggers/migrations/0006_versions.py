import django.db.models.lookups
from django.db import migrations, models

import triggers.models.stems


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0005_receipt"),
        ("triggers", "0005_activity"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                triggers.models.stems.Stem("event_id"),
                condition=models.Q(
                    django.db.models.lookups.IsNull(triggers.models.stems.Stem("event_id"), False)
                ),
                name="event_by_stem",
            ),
        ),
    ]
