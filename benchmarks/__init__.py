import os

# Importing raptorbt would otherwise ask PyPI for its latest version.
os.environ.setdefault("RAPTORBT_NO_VERSION_CHECK", "1")
