# The Go files here are sqlc's output, for the tests of postgres.Pgx. To renew them: sqlc generate
version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: queries.sql
    gen:
      go: {package: sqlcdb, out: ., sql_package: pgx/v5}
