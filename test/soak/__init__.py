"""The soak: writers and readers at work while all that is between them is killed at random."""
