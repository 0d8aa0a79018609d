"""Sentences that differ, so that the prefix cache does not flatter a run. The demo voice knows every word."""

import itertools
import random

PARTS = [
    [
        "My sister",
        "Your teacher",
        "The doctor",
        "Our friend",
        "His father",
        "Her mother",
        "The children",
        "Some people",
    ],
    ["will bring", "can find", "did not get", "will never use", "can always take", "did not want"],
    ["the old book", "a little black dog", "seven red fish", "a beautiful picture", "that long letter", "more coffee"],
    ["at the station", "in the garden", "from the city", "under the kitchen table", "on the first train", "at school"],
    ["today", "tomorrow morning", "before dinner", "in the winter", "next year", "after the music and the rain"],
]


def sentences(seed: int) -> list[str]:
    """10,368 different ones, shuffled."""
    choices = list(itertools.product(*PARTS))
    return [" ".join(parts) + "." for parts in random.Random(seed).sample(choices, len(choices))]
