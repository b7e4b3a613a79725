import sys

from refmem.cli import main

sys.exit(main())
