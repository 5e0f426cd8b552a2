from django.db import migrations, models


class Migration(migrations.Migration):
    """Renames the field only. Its column keeps the released name."""

    dependencies = [("looks", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex("waiting", "waiting_in_order"),
                migrations.RenameField("waiting", "look", "poll"),
                migrations.AlterField(
                    "waiting",
                    "poll",
                    models.UUIDField(
                        db_column="look",
                        help_text="The trigger run that found it: earlier polls' items go first.",
                    ),
                ),
                migrations.AddIndex(
                    "waiting",
                    models.Index(fields=["trigger", "poll", "date", "key"], name="waiting_in_order"),
                ),
            ]
        )
    ]
