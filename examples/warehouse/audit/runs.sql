CREATE TABLE audit.runs (
    logged_at datetime2 NOT NULL,
    message nvarchar(400) NOT NULL
);
