"""`python -m structgen` is the `structgen` command."""

import sys

from structgen.cli import main

if __name__ == "__main__":  # The server's worker processes import this module again.
    sys.exit(main())
