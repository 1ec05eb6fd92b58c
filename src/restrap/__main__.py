"""Run the command as ``python -m restrap``."""

import sys

from restrap.cli import main

if __name__ == "__main__":
    sys.exit(main())
