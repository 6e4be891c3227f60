"""`python -m dppt`."""

import sys

from .dppt_addon.cli import main

sys.exit(main())
