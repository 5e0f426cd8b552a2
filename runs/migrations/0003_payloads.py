from typing import Any

from django.db import migrations, models


def reference(**options: Any) -> Any:
    unchecked: dict[str, Any] = {"db_constraint": False, "db_index": False, "related_name": "+"}
    return models.ForeignKey("core.payload", models.DO_NOTHING, null=True, **unchecked, **options)


class Migration(migrations.Migration):
    dependencies = [("core", "0002_payload"), ("runs", "0002_files")]

    operations = [
        migrations.AddField("run", "payload", reference()),
        migrations.AddField("run", "parent_payload", reference(db_column="whole_id")),
    ]
