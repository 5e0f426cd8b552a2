import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from fluxo.processes import garbage, lifeline

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluxo.settings")
gc.disable()  # starting up makes no garbage
application = get_wsgi_application()
# Load the views now, so that the first caller does not wait for them.
get_resolver().url_patterns  # noqa: B018
garbage.collect_seldom()
lifeline.hold()
