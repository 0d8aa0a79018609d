"""The Python-backend models of the ensemble."""

import os

# OpenMP reads this when torch is imported. By default an idle thread spins for milliseconds; stages share the
# cores, so it would hold up the thread that another stage is waiting for.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
