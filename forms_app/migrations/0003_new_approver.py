from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("forms_app", "0002_draft"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="new_approver",
            field=models.BooleanField(default=False, help_text="Who answered in this run may not again."),
        ),
    ]
