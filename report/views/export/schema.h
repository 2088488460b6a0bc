/* The SQL of the SQLite export. docs/commands/export.md describes each table. */
#pragma once

/* Creates the tables and views. */
extern const char schema_sql[];

/* Statements that each fill one table of totals from the report's JSON, given as ?1. NULL ends the list. */
extern const char *const schema_totals_sql[];
