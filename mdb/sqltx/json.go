package sqltx

import (
	"context"
	"database/sql"

	"github.com/postbag/postbag/mdb"
)

// JSON is [mdb.JSON] for [Store.Handle]. A message whose body does not decode is rejected.
func JSON[T any](handler func(context.Context, *sql.Tx, *mdb.Delivery, T) error) func(context.Context, *sql.Tx, *mdb.Delivery) error {
	if handler == nil {
		return nil // Handle reports it
	}
	return func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
		var body T
		if err := d.Message.DecodeJSON(&body); err != nil {
			return mdb.Reject(err)
		}
		return handler(ctx, tx, d, body)
	}
}
