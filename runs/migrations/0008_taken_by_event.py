from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0007_failed"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="takenevent",
            index=models.Index(fields=["event"], name="taken_by_event"),
        ),
    ]
