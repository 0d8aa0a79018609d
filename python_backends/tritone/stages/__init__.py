"""The Python-backend models of the ensemble."""
