package store

import "github.com/postbag/postbag/adapter/internal/ranges"

// Apply changes the state by one op. An op on a queue or connection that does not exist is ignored.
func (s *State) Apply(op Op) { op.apply(s) }

func (*Beat) apply(*State) {}

func (o *Define) apply(s *State) {
	if s.Queues[o.Queue] == nil {
		s.Queues[o.Queue] = &QueueState{Histories: map[uint64]History{}}
	}
	s.Queues[o.Queue].Definition = o.Definition
	s.LastQueue = max(s.LastQueue, o.Queue)
}

func (o *Reserve) apply(s *State) {
	s.LastQueue = max(s.LastQueue, o.Queue)
	if s.Queues[o.Queue] != nil {
		s.Queues[o.Queue].LastSeq = max(s.Queues[o.Queue].LastSeq, o.Seq)
	}
}

func (o *Drop) apply(s *State) { delete(s.Queues, o.Queue) }

func (o *Put) apply(s *State) {
	for added := range o.All {
		if q := s.Queues[added.Queue]; q != nil {
			q.Live.Add(added.Seq)
			q.LastSeq = max(q.LastSeq, added.Seq)
		}
	}
}

func (o *Settle) apply(s *State) {
	if q := s.Queues[o.Queue]; q != nil {
		q.Live.Remove(o.Seq)
		q.InFlight.Remove(o.Seq)
		delete(q.Histories, o.Seq)
	}
}

func (o *MarkInFlight) apply(s *State) {
	if q := s.Queues[o.Queue]; q != nil {
		q.InFlight.Add(o.Seq)
	}
}

func (o *Requeue) apply(s *State) {
	if q := s.Queues[o.Queue]; q != nil {
		q.InFlight.Remove(o.Seq)
	}
}

func (o *SetHistory) apply(s *State) {
	if q := s.Queues[o.Queue]; q != nil {
		q.InFlight.Remove(o.Seq)
		q.Histories[o.Seq] = o.History
	}
}

func (o *TouchClient) apply(s *State) {
	if s.Connections[o.Connection] == nil {
		s.Connections[o.Connection] = &ConnectionState{Applied: new(ranges.Set)}
	}
	s.Connections[o.Connection].Seen = o.At
}

func (o *RequestApplied) apply(s *State) {
	if connection := s.Connections[o.Connection]; connection != nil {
		connection.Applied.RemoveBelow(o.Floor)
		connection.Applied.Add(o.Request)
	}
}

func (o *SetValue) apply(s *State) {
	s.Values[o.Name] = o.Value
	if len(o.Value) == 0 {
		delete(s.Values, o.Name)
	}
}

func (o *ForgetClient) apply(s *State) { delete(s.Connections, o.Connection) }
