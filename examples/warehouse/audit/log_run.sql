CREATE PROCEDURE audit.log_run @message nvarchar(400) AS
INSERT INTO audit.runs (logged_at, message) VALUES (SYSUTCDATETIME(), @message);
GO
