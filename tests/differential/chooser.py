"""Choices that a seed repeats."""
import random


class Chooser:
    def __init__(self, seed: int):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice

    def maybe(self, share: float) -> bool:
        return self.chance.random() < share
