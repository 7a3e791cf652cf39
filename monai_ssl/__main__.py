"""Entry point of `python -m monai_ssl`."""

import sys

from monai_ssl.cli import main

sys.exit(main())
