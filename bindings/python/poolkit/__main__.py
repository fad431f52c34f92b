"""`python -m poolkit` is the poolkit command."""

import sys

from poolkit.cli import main

if __name__ == "__main__":
    sys.exit(main())
