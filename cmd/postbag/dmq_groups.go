package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/jms/admin"
)

// deathOf is zero for a message that was in the queue before that became the DMQ.
func deathOf(m client.Stored) *message.Death { return cmp.Or(m.Death, new(message.Death)) }

// groupKey is something to group dead messages by.
type groupKey struct {
	name string
	of   func(client.Stored) string
}

var plainKeys = map[string]func(client.Stored) string{
	"cause":  func(m client.Stored) string { return string(deathOf(m).Cause) },
	"detail": func(m client.Stored) string { return deathOf(m).Detail },
	"type":   func(m client.Stored) string { return m.Type },
	"origin": func(m client.Stored) string {
		if m.Destination.Topic {
			return m.Destination.Name + " (topic)"
		}
		return m.Destination.Name
	},
}

// parseGroupKeys reads keys between commas. A selector, which may have commas itself, comes last.
func parseGroupKeys(text string) (keys []groupKey, err error) {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		kind, argument, _ := strings.Cut(strings.TrimSpace(part), ":")
		kind = strings.ToLower(kind)
		switch {
		case kind == "selector" && argument != "":
			key, err := bySelector(strings.Join(append([]string{argument}, parts[i+1:]...), ","))
			return append(keys, key), err
		case kind == "property" && argument != "":
			keys = append(keys, groupKey{"property:" + argument, func(m client.Stored) string {
				if value := m.Property(argument); value != nil {
					return fmt.Sprint(value)
				}
				return ""
			}})
		case plainKeys[kind] != nil && argument == "":
			keys = append(keys, groupKey{kind, plainKeys[kind]})
		default:
			return nil, errors.New("expected cause, origin, detail, type, property:NAME or selector:CONDITION")
		}
	}
	return keys, nil
}

func bySelector(condition string) (groupKey, error) {
	s, err := selector.Compile(condition)
	return groupKey{"selector:" + condition, func(m client.Stored) string {
		return strconv.FormatBool(s.Matches(&message.Selectable{Envelope: m.Envelope, DeliveryCount: m.Count}))
	}}, err
}

// maxGroups bounds a summary. Later values are counted as ungrouped.
const maxGroups = 10_000

// deadSummary counts dead messages as they are added, oldest first.
type deadSummary struct {
	keys      []groupKey
	groups    map[string]*deadGroup
	ungrouped int
}

// deadGroup is the dead messages that agree in every key.
type deadGroup struct {
	values         []string
	count          int
	oldest, newest time.Time
	// detail is the newest message's.
	detail string
}

func (c *deadSummary) add(entry admin.StoredMessage) {
	m := jmsHook.Stored(entry.Message)
	values := make([]string, len(c.keys))
	for i, key := range c.keys {
		values[i] = message.CutDetail(key.of(m))
	}
	name := fmt.Sprintf("%q", values)
	died := time.Unix(0, m.Ref.Arrived)
	g := c.groups[name]
	if g == nil && len(c.groups) == maxGroups {
		c.ungrouped++
		return
	}
	if c.groups == nil {
		c.groups = map[string]*deadGroup{}
	}
	if g == nil {
		g = &deadGroup{values: values, oldest: died}
		c.groups[name] = g
	}
	g.count++
	g.newest, g.detail = died, deathOf(m).Detail
}

func (c *deadSummary) largestFirst() []*deadGroup {
	return slices.SortedFunc(maps.Values(c.groups), func(x, y *deadGroup) int {
		return cmp.Or(cmp.Compare(y.count, x.count), slices.Compare(x.values, y.values))
	})
}
