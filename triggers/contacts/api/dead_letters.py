from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from fluxo import jsontext
from fluxo.api.base import OrganizationView, Paging, documented, page_of
from triggers.contacts import dead_letters
from triggers.contacts.api.serializers import CorrectionSerializer, DeadLetterSerializer
from triggers.contacts.models import DeadLetter


class DeadLetterList(OrganizationView):
    @documented("list_dead_letters", page_of(DeadLetterSerializer), query=Paging)
    def get(self, request: Request, org: str) -> Response:
        rows = dead_letters.visible(self.organization.pk)
        return self.page(rows, DeadLetterSerializer, self.read(Paging, request.query_params))


class DeadLetterDetail(OrganizationView):
    @documented("get_dead_letter", DeadLetterSerializer)
    def get(self, request: Request, org: str, key: UUID) -> Response:
        return Response(DeadLetterSerializer(self.find(DeadLetter.objects.all(), key=key)).data)

    @documented("drop_dead_letter", None, status=204)
    def delete(self, request: Request, org: str, key: UUID) -> Response:
        dead_letters.drop(self.find(DeadLetter.objects.all(), key=key))
        return Response(status=204)


class DeadLetterRetry(OrganizationView):
    @documented("retry_dead_letter", None, status=204, body=CorrectionSerializer)
    def post(self, request: Request, org: str, key: UUID) -> Response:
        letter, given = (
            self.find(DeadLetter.objects.all(), key=key),
            self.read(CorrectionSerializer, request.data),
        )
        dead_letters.retry(
            letter, given | ({"item": jsontext.dumps(given["item"])} if "item" in given else {})
        )
        return Response(status=204)
