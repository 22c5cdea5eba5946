//go:build postgres

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/postbag/postbag/adapter"
)

// writeDatabase dumps the tables and functions too, since a later version must start on those.
func writeDatabase(t *testing.T, file string) {
	d := newDatabase(t)
	fillFormat(newRig(t, ownProcess, inDatabase(t, dsn(d.Address), shortLease*5, format2Config(t))))
	d.Column("UPDATE postbag_store_lease SET expires = 'epoch'") // whatever the reader's clock says
	dump := d.Run("pg_dump", "--inserts", "--no-owner", "--exclude-table-data=postbag_store_ballast", dsn(d.Address))
	// Only psql reads the lines that start with a backslash.
	plain := regexp.MustCompile(`(?m)^(\\(un)?restrict .*|--.*|)\n`).ReplaceAllString(dump, "")
	ok(t, os.WriteFile(file, []byte(plain), 0o600))
}

func TestEveryReleasedFormatOpensWholeInADatabase(t *testing.T) {
	t.Parallel()
	if *formatToWrite != "" {
		writeDatabase(t, filepath.Join("testdata", *formatToWrite+".sql"))
	}
	t.Run("format2 tables", func(t *testing.T) {
		d := newDatabase(t)
		d.Column(string(must(os.ReadFile("testdata/format2.sql"))(t)))
		formatChecks["format2"](t, withDatabase(dsn(d.Address)))
	})
	if *formatToWrite != "" {
		return // the backups may be half written
	}
	for name, check := range formatChecks {
		t.Run(name+" backup", func(t *testing.T) {
			store := withDatabase(dsn(newDatabase(t).Address))
			store.Name = tokyoConfig().Name
			ok(t, adapter.RestoreInto(t.Context(), bytes.NewReader(must(os.ReadFile(filepath.Join("testdata", name+".backup")))(t)), store))
			check(t, store)
		})
	}
}
