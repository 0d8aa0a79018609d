"""Model code. It needs torch, numpy, safetensors and transformers, and nothing else."""
