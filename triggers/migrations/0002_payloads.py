from typing import Any

from django.db import migrations, models

import triggers.models.traces


def reference(**options: Any) -> Any:
    unchecked: dict[str, Any] = {"db_constraint": False, "db_index": False, "related_name": "+"}
    return models.ForeignKey("core.payload", models.DO_NOTHING, null=True, **unchecked, **options)


class Migration(migrations.Migration):
    dependencies = [("core", "0002_payload"), ("triggers", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex("event", "event_by_whole"),
                migrations.RemoveField("event", "whole"),
                migrations.DeleteModel("Whole"),
                migrations.AddField("event", "parent_payload", reference(db_column="whole_id")),
                migrations.AddIndex(
                    "event",
                    models.Index(
                        condition=models.Q(parent_payload__isnull=False),
                        fields=["parent_payload", "key"],
                        name="event_by_whole",
                    ),
                ),
                migrations.AlterField("event", "trace", triggers.models.traces.TraceJson(default=list)),
            ]
        ),
        migrations.AddField("event", "payload", reference()),
        migrations.AddField("hold", "payload", reference()),
        migrations.AddField("hold", "parent_payload", reference(db_column="whole_id")),
        migrations.AddField("triggerrun", "payload", reference()),
        migrations.AddField("triggerrun", "parent_payload", reference(db_column="whole_id")),
    ]
