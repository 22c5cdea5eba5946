package core

import (
	"github.com/postbag/postbag/internal/wire"
)

// Output waits for the store. It is events for a client, or a function.
type Output struct {
	client Client
	events []wire.Event
	run    func()
}

// Events returns how many it has for a client.
func (o Output) Events() int { return len(o.events) }

// Releaser passes on the outputs of stored steps. One goroutine at a time may use it.
type Releaser struct{ unflushed []Client }

// Release passes on one step's outputs.
func (r *Releaser) Release(outputs []Output) {
	for _, o := range outputs {
		if o.run != nil {
			o.run()
			continue
		}
		o.client.Send(o.events)
		r.unflushed = append(r.unflushed, o.client)
	}
}

// Flush follows the release of one step, or of all that shared a write.
func (r *Releaser) Flush() {
	for _, client := range r.unflushed {
		client.Flush()
	}
	clear(r.unflushed)
	r.unflushed = r.unflushed[:0]
}

// emit tells the client something once the step is stored.
func (c *Conn) emit(s *Step, e wire.Event) {
	outputs := s.result.Outputs
	if c.lastOutput >= len(outputs) || outputs[c.lastOutput].client != c.client {
		c.lastOutput = len(outputs)
		outputs = append(outputs, Output{client: c.client})
	}
	outputs[c.lastOutput].events = append(outputs[c.lastOutput].events, e)
	s.result.Outputs = outputs
}
