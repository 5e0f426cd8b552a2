from django.db import migrations

import fluxo.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("contacts", "0002_contact_event"),
    ]

    operations = [
        migrations.AddField(
            model_name="import",
            name="forecast",
            field=fluxo.db.fields.JsonText(
                help_text="What a preview found the rows that are not done would do.", null=True
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="notes",
            field=fluxo.db.fields.JsonText(
                default=list, help_text="What the user should know about the file."
            ),
        ),
    ]
