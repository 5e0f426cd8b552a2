from django.db import migrations


class Migration(migrations.Migration):
    """Renames the model only. Its table keeps the released name."""

    dependencies = [("contacts", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Happening", "contacts_happening"),
                migrations.RenameModel("Happening", "ContactEvent"),
            ]
        )
    ]
