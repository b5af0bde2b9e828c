"""A Django site in one file."""
import hashlib

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="test", DATA_UPLOAD_MAX_MEMORY_SIZE=None)

urlpatterns = [
    path("", lambda request: HttpResponse("hello")),
    path("digest", lambda request: HttpResponse(hashlib.sha256(request.body).hexdigest())),
    path("bytes/<int:size>", lambda request, size: HttpResponse(b"x" * size)),
]

application = get_wsgi_application()
