from django.urls import path

from django_webhooks.polling.views import AcknowledgmentView, PollingView, TokenView

app_name = "django_webhooks_polling"
urlpatterns = [
    path("oauth/token", TokenView.as_view(), name="token"),
    path("v1/events:polling", PollingView.as_view(), name="polling"),
    path("v1/events/acknowledgment", AcknowledgmentView.as_view(), name="acknowledgment"),
]
