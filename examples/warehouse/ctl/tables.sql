CREATE TABLE ctl.tables (
    source_schema sysname NOT NULL,
    source_table sysname NOT NULL,
    enabled bit NOT NULL DEFAULT 1
);
