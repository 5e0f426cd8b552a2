from django.db import migrations, models

import fluxo.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_payload"),
        ("runs", "0003_payloads"),
        ("triggers", "0002_payloads"),
    ]

    operations = [
        migrations.AddField(
            model_name="hold",
            name="batch",
            field=models.UUIDField(help_text="The key of the first event of its batch.", null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="parameter",
            field=models.TextField(help_text="The parameter that gets the list of the batch.", null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="route",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="hold",
            name="size",
            field=models.IntegerField(help_text="The bytes that its item adds to the batch.", null=True),
        ),
        migrations.AddField(
            model_name="subject",
            name="starts",
            field=fluxo.db.fields.JsonText(
                help_text="When its last runs began, for the throttle.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="hold",
            name="quiet_at",
            field=models.DateTimeField(
                help_text="Until then, a newer event replaces this one, or joins its batch.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="hold",
            index=models.Index(
                condition=models.Q(("batch__isnull", False)), fields=["batch"], name="hold_by_batch"
            ),
        ),
    ]
