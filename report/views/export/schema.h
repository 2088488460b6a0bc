/* The SQL of the SQLite export. docs/commands/export.md describes each table. */
#pragma once

/* Creates the tables and views. Free it with g_free(). */
char *schema_sql(void);

/* Statements that each fill one table of totals from the report's JSON, given as ?1. Free the list with
 * g_strfreev(). */
char **schema_totals_sql(void);
