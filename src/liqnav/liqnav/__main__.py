import sys

from liqnav.cli.main import main

sys.exit(main())
