//go:build postgres

package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/pgtest"
)

func TestTheTablesCanBePublished(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	server.Column("CREATE PUBLICATION everything FOR ALL TABLES")
	n.write(puts(1, 1, 2*maxRemovedMessages, 10)...)
	n.write(&store.Drop{Queue: 1})
	server.Await("SELECT count(*) FROM postbag_store_removal", "0")
	_, err := n.store.mergeLog(t.Context(), 0, n.lastWrite.Load())
	check(t, err)
	n.takeOver()
}

func TestNoNodeTakesOverTablesThatAreBeingRestored(t *testing.T) {
	server := newServer(t)
	n := newNode(t, server.Address, "postbag", time.Hour)
	server.Column("ALTER TABLE postbag_store_message DROP CONSTRAINT postbag_store_message_pkey")
	if _, taken, err := n.TakeOver(t.Context(), []byte("node")); taken || err == nil || !strings.Contains(err.Error(), "being restored") {
		t.Errorf("it took over: %t, with the error %v", taken, err)
	}
}

func TestDeletingAStoreKeepsToItsSchema(t *testing.T) {
	server := newServer(t)
	server.Column("CREATE SCHEMA staging")
	for _, schema := range []string{"staging", "public"} {
		_, err := Init(t.Context(), Options{DSN: pgtest.DSN(server.Address) + "&search_path=" + schema, Broker: "orders", Lease: time.Hour})
		check(t, err)
	}
	left := server.Value("SELECT staging.postbag_delete_store('orders'); SELECT count(*) FROM staging.postbag_store UNION ALL SELECT count(*) FROM postbag_store")
	if left != "0,1" {
		t.Errorf("staging and public have %s stores", left)
	}
}

func TestADatabaseMustHoldAnyText(t *testing.T) {
	server := newServer(t)
	for encoding, refused := range map[string]bool{"LATIN1": true, "SQL_ASCII": false} {
		name := strings.ToLower(encoding)
		server.Column("CREATE DATABASE " + name + " TEMPLATE template0 ENCODING " + encoding)
		_, err := Init(t.Context(), Options{DSN: pgtest.DSN(server.Address) + "&dbname=" + name, Broker: "注文", Lease: time.Hour})
		if refused != (err != nil) {
			t.Errorf("%s gave the error %v", encoding, err)
		}
	}
}
