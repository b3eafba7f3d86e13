"""The parts of replicate.py."""
