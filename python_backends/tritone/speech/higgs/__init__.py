"""Requests to prompts, for Higgs Audio v3 TTS."""
