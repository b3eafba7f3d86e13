"""The random workloads: values, types, schemas, transactions, publications and readers' options.

Each draws from a support.chance.Chance.
"""
