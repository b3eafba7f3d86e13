"""Reads Delta tables with the engine that the first argument names.

Each line of standard input is a table's folder, a tab and a verb. Each answer is a pickle.
"""

import os
import pickle
import sys
from pathlib import Path


def duckdb_engine():
    import duckdb

    duckdb.sql("LOAD delta; SET TimeZone = UTC")
    return {"read": lambda path: duckdb.execute("FROM delta_scan(?)", [path]).to_arrow_table()}


def polars_engine():
    import polars

    return {"read": lambda path: polars.read_delta(path).to_arrow()}


def spark_engine():
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    # Spark has its own releases of the others.
    jars = [jar for start in ("delta", "unity") for jar in Path("lib").resolve().glob(f"{start}*")]
    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, jars)),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.session.timeZone": "UTC",
        "spark.ui.enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    return {
        "read": lambda path: spark.read.format("delta").load(path).toArrow(),
        "compact": lambda path: spark.sql(f"OPTIMIZE delta.`{path}`").select("path").toArrow(),
    }


answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # for whatever an engine prints
engine = globals()[f"{sys.argv[1]}_engine"]()
for line in sys.stdin:
    path, verb = line.rstrip("\n").split("\t")
    pickle.dump(engine[verb](path).to_pylist(), answers)
    answers.flush()
