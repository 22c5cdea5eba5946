// Package javadoor is the front door for ActiveMQ's Java clients: it turns
// OpenWire commands into the broker's requests, and its events into OpenWire.
package javadoor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/openwire"
)

const (
	maxConnections = 16_384
	// maxLargeFrames bounds the large frames that are being read, and
	// maxUncommitted the messages of open transactions, over all connections.
	maxLargeFrames = 512 << 20
	maxUncommitted = 1 << 30
)

// Options describe a door.
type Options struct {
	Listen string
	// TLS, if set, is required of every client.
	TLS    *tls.Config
	Users  *access.Users
	Broker *broker.Broker
	Logger *slog.Logger
}

// Door serves clients until it is closed.
type Door struct {
	Options
	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	places      chan struct{}
	largeFrames *semaphore.Weighted
	uncommitted *semaphore.Weighted
	temporaries temporaries
	// troubleLog bounds the lines that a stranger can cause.
	troubleLog rate.Sometimes
}

// Open starts listening.
func Open(o Options) (*Door, error) {
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen for OpenWire: %w", err)
	}
	d := &Door{
		Options: o, listener: listener, places: make(chan struct{}, maxConnections),
		largeFrames: semaphore.NewWeighted(maxLargeFrames), uncommitted: semaphore.NewWeighted(maxUncommitted),
		temporaries: temporaries{byUser: o.Users.Required(), owners: map[openwire.Destination]*conn{}, audiences: map[string]*audience{}},
		troubleLog:  rate.Sometimes{First: 10, Interval: time.Second},
	}
	d.ctx, d.stop = context.WithCancel(context.Background())
	d.workers.Go(d.accept)
	return d, nil
}

// Addr returns the address, with the port that was chosen.
func (d *Door) Addr() string { return d.listener.Addr().String() }

// Close follows the broker's. It sends what that has said, and ends every connection.
func (d *Door) Close() {
	d.stop()
	d.listener.Close()
	d.workers.Wait()
}

func (d *Door) accept() {
	for d.ctx.Err() == nil {
		socket, err := d.listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // files may have run out
			continue
		}
		select {
		case d.places <- struct{}{}:
			d.workers.Go(func() {
				defer func() { <-d.places }()
				d.complain(socket, d.serve(socket))
			})
		default:
			d.complain(socket, fmt.Errorf("there are %d connections already", maxConnections))
			socket.Close()
		}
	}
}

func (d *Door) complain(socket net.Conn, err error) {
	if errors.Is(err, errNoGreeting) {
		d.Logger.Debug("an OpenWire connection was closed", "from", socket.RemoteAddr().String(), "cause", err)
	} else if err != nil && !errors.Is(err, io.EOF) && d.ctx.Err() == nil {
		d.troubleLog.Do(func() {
			d.Logger.Warn("an OpenWire connection was closed", "from", socket.RemoteAddr().String(), "cause", err)
		})
	}
}
