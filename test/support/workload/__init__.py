"""The random workloads: values, types, schemas, transactions, publications and readers' options.

Each module builds on those before it in that list, and draws from a support.chance.Chance.
"""
