// Package triage counts and groups dead messages, for the command line and the console.
package triage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

var jmsHook = hook.Open(jms.Session{})

// Filter chooses dead messages. A zero field matches all.
type Filter struct {
	Origin   message.Destination
	Cause    message.Cause
	Selector string
	// After and Through bound the entries' numbers. A repair stops at the last
	// one that was counted, and so leaves alone what has died since it was confirmed.
	After, Through uint64
}

// Query lists the entries that match, without their bodies.
func (f Filter) Query() admin.DeadQuery {
	q := admin.DeadQuery{
		MessageQuery: admin.MessageQuery{Selector: f.Selector, After: f.After, Through: f.Through, NoBodies: true},
		Origin:       jms.Queue(f.Origin.Name),
		Cause:        dmq.Cause(f.Cause),
	}
	if f.Origin.Topic {
		q.Origin = jms.Topic(f.Origin.Name)
	}
	return q
}

// DeathOf is zero for a message that was in the queue before that became the DMQ.
func DeathOf(m client.Stored) *message.Death { return cmp.Or(m.Death, new(message.Death)) }

// Key is something to group by.
type Key struct {
	Name string
	of   func(client.Stored) string
}

// The keys that the console uses.
var (
	ByCause  = Key{"cause", func(m client.Stored) string { return string(DeathOf(m).Cause) }}
	ByOrigin = Key{"origin", func(m client.Stored) string {
		if m.Destination.Topic {
			return m.Destination.Name + " (topic)"
		}
		return m.Destination.Name
	}}
)

// ParseKeys reads keys between commas. A selector, which may have commas itself, comes last.
func ParseKeys(text string) (keys []Key, err error) {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		kind, argument, _ := strings.Cut(strings.TrimSpace(part), ":")
		kind = strings.ToLower(kind)
		switch {
		case kind == "selector" && argument != "":
			key, err := bySelector(strings.Join(append([]string{argument}, parts[i+1:]...), ","))
			return append(keys, key), err
		case kind == "property" && argument != "":
			keys = append(keys, Key{"property:" + argument, func(m client.Stored) string {
				if value := m.Property(argument); value != nil {
					return fmt.Sprint(value)
				}
				return ""
			}})
		case plainKeys[kind].of != nil && argument == "":
			keys = append(keys, plainKeys[kind])
		default:
			return nil, errors.New("expected cause, origin, detail, type, property:NAME or selector:CONDITION")
		}
	}
	return keys, nil
}

var plainKeys = map[string]Key{
	"cause": ByCause, "origin": ByOrigin,
	"detail": {"detail", func(m client.Stored) string { return DeathOf(m).Detail }},
	"type":   {"type", func(m client.Stored) string { return m.Type }},
}

func bySelector(condition string) (Key, error) {
	s, err := selector.Compile(condition)
	return Key{"selector:" + condition, func(m client.Stored) string {
		return strconv.FormatBool(s.Matches(&message.Selectable{Envelope: m.Envelope, DeliveryCount: m.Count}))
	}}, err
}

// MaxGroups bounds a summary. Later values are counted as Ungrouped.
const MaxGroups = 10_000

// Summary counts entries as they are added, oldest first.
type Summary struct {
	Keys             []Key
	Total, Ungrouped int
	// Last is the number of the newest entry.
	Last   uint64
	groups map[string]*Group
}

// Group is the entries that agree in every key.
type Group struct {
	Values         []string
	Count          int
	Oldest, Newest time.Time
	// Origin, Cause and Detail are the newest entry's.
	Origin message.Destination
	Cause  message.Cause
	Detail string
}

// Add counts an entry.
func (c *Summary) Add(entry admin.StoredMessage) {
	m := jmsHook.Stored(entry.Message)
	c.Total++
	c.Last = m.Ref.Seq
	values := make([]string, len(c.Keys))
	for i, key := range c.Keys {
		values[i] = message.CutDetail(key.of(m))
	}
	name := fmt.Sprintf("%q", values)
	died := time.Unix(0, m.Ref.Arrived)
	g := c.groups[name]
	if g == nil && len(c.groups) == MaxGroups {
		c.Ungrouped++
		return
	}
	if c.groups == nil {
		c.groups = map[string]*Group{}
	}
	if g == nil {
		g = &Group{Values: values, Oldest: died}
		c.groups[name] = g
	}
	g.Count++
	g.Newest, g.Origin, g.Cause, g.Detail = died, m.Destination, DeathOf(m).Cause, DeathOf(m).Detail
}

// Groups returns the largest first.
func (c *Summary) Groups() []*Group {
	return slices.SortedFunc(maps.Values(c.groups), func(x, y *Group) int {
		return cmp.Or(cmp.Compare(y.Count, x.Count), slices.Compare(x.Values, y.Values))
	})
}
