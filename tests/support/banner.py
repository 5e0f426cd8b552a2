"""What `fluxo up` prints, used as a reader would."""

import re
import shlex

from tests.support.servers import wait_until


def printed(process, pattern):
    return wait_until(lambda: re.search(pattern, process.log.read_text(), re.MULTILINE), pattern)


def post_as_curl_would(stack, line):
    _, url, *rest = shlex.split(line)
    options = list(zip(rest[::2], rest[1::2], strict=True))
    headers = dict(value.split(": ", 1) for flag, value in options if flag == "-H")
    return stack.request("POST", url.removeprefix(stack.url), body=dict(options)["-d"], headers=headers)
