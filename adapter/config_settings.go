package adapter

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A configSetting is a key that files may use, and how its value goes into a T.
type configSetting[T any] struct {
	key     string
	hitachi string // the name in Hitachi's Reliable Messaging, if it has one
	apply   func(target *T, value any) error
}

var brokerSettings = []configSetting[Config]{
	{"name", "RMSystemName", parseInto(parseBrokerName, func(c *Config, v string) { c.Name = v })},
	{"data", "", parseInto(parseDirectory, func(c *Config, v string) { c.DataDir = v })},
	{"listen", "", parseInto(parseAddress, func(c *Config, v string) { c.Listen = v })},
	{"http", "", parseInto(parseAddress, func(c *Config, v string) { c.HTTP = v })},
	{"persistent", "", parseInto(parseSwitch, func(c *Config, v bool) { c.NonPersistent = !v })},
	{"sync", "", parseInto(parseChoice(SyncAlways, SyncPeriodic), func(c *Config, v SyncMode) { c.Sync = v })},
	{"auto_create", "", parseInto(parseSwitch, func(c *Config, v bool) { c.NoAutoCreate = !v })},
	{"dead_message_queue", "RMDeadMessageQueueName", parseInto(parseDeadMessageQueue, func(c *Config, v string) {
		c.DeadMessageQueue, c.NoDMQ = v, v == ""
	})},
	{"max_delivery_num", "RMMaxDeliveryNum", parseInto(parseMaxDeliveryNum, func(c *Config, v int) { c.MaxDeliveryNum = v })},
	{"auto_delete_message", "RMAutoDeleteMessage", parseInto(parseSwitch, func(c *Config, v bool) { c.AutoDeleteMessage = v })},
	{"max_memory", "", parseInto(parseMaxMemory, func(c *Config, v int64) { c.MaxMemory = v })},
	{"queues", "", parseInto(parseQueues, func(c *Config, v []QueueConfig) { c.Queues = v })},
	{"openwire", "", refuseUnlessEmpty},
	{"link", "", refuseSetting[Config]},
	{"network", "", refuseSetting[Config]},
	{"ha", "", refuseSetting[Config]},
	{"users", "", refuseSetting[Config]},
	{"tls", "", refuseSetting[Config]},
}

var queueSettings = []configSetting[QueueConfig]{
	{"name", "", parseInto(parseQueueName, func(q *QueueConfig, v string) { q.Name = v })},
	{"max_messages", "", parseInto(parseCount, func(q *QueueConfig, v int) { q.MaxMessages = v })},
	{"max_bytes", "", parseInto(parseSize, func(q *QueueConfig, v int64) { q.MaxBytes = v })},
	{"ttl", "", parseInto(parseTTL, func(q *QueueConfig, v time.Duration) { q.TTL = v })},
	{"max_delivery_num", "", parseInto(parseMaxDeliveryNum, func(q *QueueConfig, v int) { q.MaxDeliveryNum = v })},
	{"mode", "", parseInto(parseChoice(Parallel, Serial), func(q *QueueConfig, v QueueMode) { q.Mode = v })},
	{"transfer", "", refuseSetting[QueueConfig]},
}

// unsupportedNestedKeys are refused as environment variables too: whoever sets
// POSTBAG_TLS_CERT must not be left believing that connections are encrypted.
var unsupportedNestedKeys = []string{
	"link.listen", "link.secret", "link.peers", "network.discovery",
	"ha.mode", "ha.dsn", "ha.node", "ha.listen", "ha.nodes", "ha.secret",
	"tls.cert", "tls.key", "tls.ca",
}

var errUnsupportedSetting = errors.New("not supported by this version")

func refuseSetting[T any](*T, any) error { return errUnsupportedSetting }

func refuseUnlessEmpty(_ *Config, value any) error {
	if value == nil || value == "" {
		return nil
	}
	return errUnsupportedSetting
}

func parseInto[T, V any](parse func(any) (V, error), store func(*T, V)) func(*T, any) error {
	return func(target *T, value any) error {
		parsed, err := parse(value)
		if err == nil {
			store(target, parsed)
		}
		return err
	}
}

func (s configSetting[T]) spellings() []string {
	if s.hitachi == "" {
		return []string{s.key}
	}
	return []string{s.key, s.hitachi}
}

func (s configSetting[T]) isSpelt(key string) bool {
	return slices.ContainsFunc(s.spellings(), func(name string) bool { return strings.EqualFold(name, key) })
}

// isUnsupported reports whether every value is refused, even an empty one.
func (s configSetting[T]) isUnsupported() bool {
	return errors.Is(s.apply(new(T), nil), errUnsupportedSetting)
}

// applySettings stores the entries of one source, or of one queue, in target.
func applySettings[T any](target *T, settings []configSetting[T], entries []configEntry) error {
	applied := map[string]configEntry{}
	for _, entry := range entries {
		setting, err := findSetting(settings, entry)
		if err != nil {
			return err
		}
		before := *target
		if err := setting.apply(target, entry.value); err != nil {
			return inSetting(entry.written, err)
		}
		// Comparing the results lets 5 agree with "5", and TRUE with true.
		if earlier, repeated := applied[setting.key]; repeated && !reflect.DeepEqual(before, *target) {
			return fmt.Errorf("%s is %s but %s is %s; they are one setting, so keep one",
				earlier.written, describeValue(earlier.value), entry.written, describeValue(entry.value))
		}
		applied[setting.key] = entry
	}
	return nil
}

func findSetting[T any](settings []configSetting[T], entry configEntry) (configSetting[T], error) {
	// A .properties file spells a section's keys as tls.cert.
	section, _, _ := strings.Cut(entry.key, ".")
	var known []string
	for _, s := range settings {
		unsupported := s.isUnsupported()
		if s.isSpelt(entry.key) || unsupported && s.isSpelt(section) {
			return s, nil
		}
		if !unsupported {
			known = append(known, s.key)
		}
	}
	return configSetting[T]{}, fmt.Errorf("unknown key %q; the keys are %s", entry.written, strings.Join(known, ", "))
}

func parseQueues(value any) ([]QueueConfig, error) {
	tables, err := queueTables(value)
	if err != nil {
		return nil, err
	}
	var queues []QueueConfig
	for _, number := range slices.Sorted(maps.Keys(tables)) {
		var q QueueConfig
		if err := applySettings(&q, queueSettings, tables[number]); err != nil {
			return nil, inSetting(describeQueue(number, tables[number]), err)
		}
		if q.Name == "" {
			return nil, fmt.Errorf("item %d has no name", number)
		}
		queues = append(queues, q)
	}
	return queues, checkDistinctQueues(queues)
}

func queueTables(value any) (numberedTables, error) {
	switch value := value.(type) {
	case nil: // what is left of a YAML list once every item is commented out
		return numberedTables{}, nil
	case numberedTables:
		return value, nil
	case []any:
		tables := numberedTables{}
		for i, item := range value {
			table, ok := item.(map[string]any)
			if !ok {
				return nil, fmt.Errorf("item %d: expected a queue's keys, such as name, found %s", i+1, describeValue(item))
			}
			tables[i+1] = configEntries(table)
		}
		return tables, nil
	}
	return nil, fmt.Errorf("expected a file's list of queues, each with a name key, found %s", describeValue(value))
}

func describeQueue(number int, entries []configEntry) string {
	for _, entry := range entries {
		if strings.EqualFold(entry.key, "name") && entry.value != nil {
			return fmt.Sprintf("item %d (%s)", number, describeValue(entry.value))
		}
	}
	return fmt.Sprintf("item %d", number)
}
