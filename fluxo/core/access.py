"""Rights are per organization. A superuser has them all."""

from typing import Any

from django.db.models import QuerySet

from fluxo.core.models import Organization, Role


def organizations_of(user: Any, role: Role) -> QuerySet[Organization]:
    if not user.is_active:
        return Organization.objects.none()
    if user.is_superuser:
        return Organization.objects.all()
    return Organization.objects.filter(members__user=user, members__role__in=role.and_above())


def may(user: Any, role: Role, organization_id: int) -> bool:
    return organizations_of(user, role).filter(pk=organization_id).exists()
