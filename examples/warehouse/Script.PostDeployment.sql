DELETE FROM ctl.tables;

INSERT INTO ctl.tables (source_schema, source_table, enabled)
VALUES
    ('sales', 'orders', 1),
    ('sales', 'customers', 1),
    ('stock', 'products', 1),
    ('stock', 'suppliers', 0);
