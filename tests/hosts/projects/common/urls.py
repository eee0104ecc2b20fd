import debug_toolbar.urls
from django.db import transaction
from django.http import HttpResponse
from django.urls import include, path

from tests.hosts.projects.common.models import Memo


def write(request):
    memo = Memo.objects.create(text="draft")
    with transaction.atomic():
        memo.text = "final"
        memo.save()
    return HttpResponse(memo.text)


urlpatterns = [path("write/", write), path("__debug__/", include(debug_toolbar.urls))]
