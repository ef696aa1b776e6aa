"""From scheduled loop nests to source, compiled code and launches."""

import time

IMPORTED_AT = time.time() - 1  # no module that plans was read before this
