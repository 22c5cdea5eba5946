package node

import (
	"context"

	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/metrics"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

// directory keeps the messages in a data directory that only the holder of its lock may open.
type directory struct {
	unclustered
	space *jetstream.Space
}

func (d *directory) open(ctx context.Context) (elector ha.Elector, err error) {
	c := d.node.config
	switch c.HA.Mode {
	case DatabaseLease:
		elector, err = ha.OpenDatabaseLease(ctx, c.HA.DSN, c.HA.Lease, c.DataDir, c.Identity)
	case SharedStore:
		elector, err = ha.OpenDirectory(c.DataDir, c.Identity)
	default:
		elector, err = ha.OpenSingle(c.DataDir, c.Logger)
	}
	if err != nil {
		return nil, err
	}
	d.space, err = jetstream.WatchSpace(c.DataDir)
	if err != nil {
		elector.Close()
		return nil, err
	}
	return elector, nil
}

func (d *directory) beginTerm(term *ha.Term) error {
	server := d.node.server
	if err := server.startWithStreams(d.space, nil); err != nil {
		return err
	}
	server.current().OnWriteFailure(term.End)
	return nil
}

func (d *directory) storage(term *ha.Term, _ bool) storage {
	return jetStreamStorage(d.node.config, term, d.node.server.current().ConnectStore, d.space, nil)
}

func (d *directory) describe() (figures metrics.Node) {
	figures.DiskFree, figures.DiskReserve = d.space.Usage()
	return figures
}

func (d *directory) standBy(expected bool) error {
	err := d.startStandbyServer(ha.LastMaster(d.node.config.DataDir))
	if expected {
		return err
	}
	d.listenWithoutStore()
	return nil
}

// listenWithoutStore lets postbag status ask a node whose shared directory is gone. A
// standby otherwise learns from that directory whether its address is free to use.
func (d *directory) listenWithoutStore() {
	server := d.node.server
	if server.address() == "" || server.isListening() {
		return
	}
	if ha.LastMaster(d.node.config.DataDir).Host == "" {
		_ = server.start(server.address()) // the log and /readyz give the reason too
	}
}
