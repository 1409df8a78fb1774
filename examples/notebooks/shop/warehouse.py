# Databricks notebook source
URL = "jdbc:sqlserver://dw.example.org:1433;database=shop"
PROPERTIES = {"user": "forecast", "password": dbutils.secrets.get("shop", "warehouse-password")}


def read_warehouse(table):
    return spark.read.jdbc(URL, table, properties=PROPERTIES)


def write_warehouse(frame, table):
    frame.write.jdbc(URL, table, mode="overwrite", properties=PROPERTIES)
