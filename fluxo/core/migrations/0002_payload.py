from django.db import migrations, models

import fluxo.db.keys
import fluxo.db.phrases

KEY = models.UUIDField(default=fluxo.db.keys.new_key, primary_key=True, serialize=False)
DATA = models.TextField(help_text="JSON; where possible, the very text that was received.")


class Migration(migrations.Migration):
    """The table of parent payloads becomes that of all payloads. Its rows stay as they are."""

    dependencies = [("core", "0001_initial"), ("triggers", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    "Payload", [("key", KEY), ("data", DATA)], options={"db_table": "triggers_whole"}
                )
            ]
        ),
        migrations.AddField(
            "payload",
            "meta",
            fluxo.db.phrases.MetaJson(help_text="What came with it, such as a call's headers.", null=True),
        ),
    ]
