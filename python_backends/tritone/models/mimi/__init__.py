"""Kyutai's Mimi codec."""
