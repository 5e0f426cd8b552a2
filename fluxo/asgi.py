"""What `fluxo web` serves: webhooks on the event loop, and Django behind them."""

import sys

from fluxo import wsgi
from fluxo.web import routing
from fluxo.web.bridge import Bridge

application = routing.in_front_of(Bridge(wsgi.application))
# While one thread computes, every other waits this long after each query or read. The default is 5 ms.
sys.setswitchinterval(0.001)
