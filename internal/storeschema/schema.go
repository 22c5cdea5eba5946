// Package storeschema is the SQL that creates the PostgreSQL store. The broker runs it, and the command line prints it.
package storeschema

import _ "embed"

// Version is the one that SQL writes to postbag_store_version.
const Version = 1

var (
	//go:embed tables.sql
	tables string
	//go:embed functions.sql
	functions string
	//go:embed views.sql
	views string
)

// SQL returns the statements, which belong in one transaction.
func SQL() string { return tables + "\n" + functions + "\n" + views }
