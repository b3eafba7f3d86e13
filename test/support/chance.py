"""Random choices that follow from WAL2JSON_SEED, so that by default every run is the same."""

import os
import random

SEED = int(os.environ.get("WAL2JSON_SEED") or 1)
EFFORT = int(os.environ.get("WAL2JSON_EFFORT") or 1)  # multiplies the length of a random test


class Chance(random.Random):
    """Generators with different names, such as one for each test or thread, are independent."""

    def __init__(self, name="", seed=SEED):
        super().__init__(f"{seed} {name}")

    def one_in(self, count):
        return self.randrange(count) == 0

    def pick(self, *choices):
        return self.choice(choices)

    def string_of(self, alphabet, length):
        return "".join(self.choices(alphabet, k=length))

    def insert_anywhere(self, items, item):
        items.insert(self.randint(0, len(items)), item)
