"""Finding the right memory: three signals, and their fusion in `search.py`."""
