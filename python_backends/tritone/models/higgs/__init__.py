"""Higgs Audio v3 TTS."""
