package link

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"
)

// ErrSelf says that an address leads to this very broker.
var ErrSelf = errors.New("the address is this broker's own")

// Connect links to whichever broker is at an address, if it knows the open secret.
// It calls answered once that is so, and returns nil when the link has ended. The
// timeout is for each step, and 0 means the usual.
func (h *Hub) Connect(address string, timeout time.Duration, answered func()) error {
	c := &dialAttempt{Peer: Peer{Secret: h.OpenSecret, Addresses: []string{address}}, timeout: cmp.Or(timeout, dialTime), answered: answered}
	instance, err := h.probe(address, c.timeout)
	switch {
	case err != nil:
		return err
	case instance == h.instance:
		return ErrSelf
	case h.sessionWith(instance) == nil: // else it has dialled in, or has another address as well
		if err := h.dial(c); err != nil && !errors.Is(err, errReplaced) {
			return err
		}
	}
	if s := h.sessionWith(instance); s != nil {
		answered()
		<-s.ctx.Done()
	}
	return nil
}

func (h *Hub) sessionWith(instance string) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.current {
		if s.instance == instance && s.ctx.Err() == nil {
			return s
		}
	}
	return nil
}

// probe asks who listens at an address, for far less than a server costs. The answer
// is not proved, so it only ever spares a dial.
func (h *Hub) probe(address string, timeout time.Duration) (instance string, err error) {
	ctx, cancel := context.WithTimeout(h.ctx, timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	var info struct {
		Name string `json:"server_name"`
	}
	line, err := bufio.NewReader(socket).ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO")), &info)
	}
	if err != nil || info.Name == "" {
		return "", fmt.Errorf("%s accepts a connection, and is no broker's link.listen: %w", address, cmp.Or(ctx.Err(), err, errors.New("it has no name")))
	}
	return info.Name, nil
}
