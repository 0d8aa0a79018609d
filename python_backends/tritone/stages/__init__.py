"""The Python-backend models of the ensemble."""

import gc
import os
from pathlib import Path

# OpenMP reads this when torch is imported. By default an idle thread spins for milliseconds; stages share the
# cores, so it would hold up the thread that another stage is waiting for.
os.environ.setdefault("GOMP_SPINCOUNT", "100")
# Compiled code outlives the server, whose temporary folder does not. The stub is no Python to fork workers from.
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path("~/.cache/tritone/inductor").expanduser()))
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
# Until the stage has initialized: collections would take a fifth of the time of its imports.
USUAL_GC_THRESHOLDS = gc.get_threshold()
gc.set_threshold(100_000)
