"""Requests to prompts, for Qwen3-TTS."""
