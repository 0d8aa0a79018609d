"""Running tritonserver."""
