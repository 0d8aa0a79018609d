"""Tritone: generative speech served by NVIDIA Triton Inference Server."""
