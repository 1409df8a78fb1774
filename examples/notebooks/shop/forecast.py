# Databricks notebook source
# MAGIC %md
# MAGIC # Sales forecast
# MAGIC Projects the average daily sales of each region one week ahead.

# COMMAND ----------

# MAGIC %run ./warehouse

# COMMAND ----------

from pyspark.sql import functions as F

dbutils.widgets.text("source", "")
dbutils.widgets.text("target", "")

# COMMAND ----------

forecast = (
    read_warehouse(dbutils.widgets.get("source"))
    .filter(F.col("day") >= F.date_sub(F.current_date(), 28))
    .groupBy("region")
    .agg(F.avg("total").alias("daily_total"))
    .withColumn("weekly_total", F.col("daily_total") * 7)
)
write_warehouse(forecast, dbutils.widgets.get("target"))
