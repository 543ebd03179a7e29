"""The `skymap` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would only act once the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Without this variable, Mesa's device selection layer complains on standard error.
    if not os.environ.get("XDG_RUNTIME_DIR"):
        os.environ["NODEVICE_SELECT"] = "1"
    return _native.main(["skymap", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
