package adapter

import (
	"cmp"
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
	// secret keeps the value out of errors.
	secret bool
	// sameAs is the key that this one is another way to set.
	sameAs string
	// nested holds the keys of a section.
	nested []string
}

// section is a setting whose value has settings of its own.
func section[T, S any](key string, settings []configSetting[S], field func(*T) *S) configSetting[T] {
	s := configSetting[T]{key: key, apply: func(target *T, value any) error {
		switch value := value.(type) {
		case []configEntry:
			return applySettings(field(target), settings, value)
		case map[string]any:
			if len(value) > 0 {
				return applySettings(field(target), settings, configEntries(value))
			}
		}
		return fmt.Errorf("expected keys such as %s under it", settings[0].key)
	}}
	for _, inner := range settings {
		s.nested = append(s.nested, inner.key)
	}
	return s
}

var brokerSettings = []configSetting[Config]{
	{key: "name", hitachi: "RMSystemName", apply: parseInto(parseBrokerName, func(c *Config, v string) { c.Name = v })},
	{key: "data", apply: parseInto(parseDirectory, func(c *Config, v string) { c.DataDir = v })},
	{key: "listen", apply: parseInto(parseAddress, func(c *Config, v string) { c.Listen = v })},
	{key: "http", apply: parseInto(parseAddress, func(c *Config, v string) { c.HTTP = v })},
	{key: "http_hosts", apply: parseInto(orNone(parseTexts("host names", checkHostName)), func(c *Config, v []string) { c.HTTPHosts = v })},
	{key: "persistent", apply: parseInto(parseSwitch, func(c *Config, v bool) { c.NonPersistent = !v })},
	{key: "sync", apply: parseInto(parseChoice(SyncAlways, SyncPeriodic), func(c *Config, v SyncMode) { c.Sync = v })},
	{key: "auto_create", apply: parseInto(parseSwitch, func(c *Config, v bool) { c.NoAutoCreate = !v })},
	{key: "dead_message_queue", hitachi: "RMDeadMessageQueueName", apply: parseInto(parseDeadMessageQueue, func(c *Config, v string) {
		c.DeadMessageQueue, c.NoDMQ = v, v == ""
	})},
	{key: "max_delivery_num", hitachi: "RMMaxDeliveryNum", apply: parseInto(parseMaxDeliveryNum, func(c *Config, v int) { c.MaxDeliveryNum = v })},
	{key: "auto_delete_message", hitachi: "RMAutoDeleteMessage", apply: parseInto(parseSwitch, func(c *Config, v bool) { c.AutoDeleteMessage = v })},
	{key: "max_memory", apply: parseInto(parseMaxMemory, func(c *Config, v int64) { c.MaxMemory = v })},
	{key: "queues", apply: parseInto(parseQueues, func(c *Config, v []QueueConfig) { c.Queues = v })},
	section("tls", tlsSettings, func(c *Config) *TLSConfig { return &c.TLS }),
	{key: "openwire", apply: parseInto(parseAddress, func(c *Config, v string) { c.OpenWire = v })},
	section("link", linkSettings, func(c *Config) *LinkConfig { return &c.Link }),
	section("network", networkSettings, func(c *Config) *NetworkConfig { return &c.Network }),
	section("ha", haSettings, func(c *Config) *HAConfig { return &c.HA }),
	{key: "users", apply: parseInto(parseUsers, func(c *Config, v []UserConfig) { c.Users = v })},
	{key: "allow_anonymous", apply: parseInto(parseSwitch, func(c *Config, v bool) { c.AllowAnonymous = v })},
}

var queueSettings = []configSetting[QueueConfig]{
	{key: "name", apply: parseInto(parseQueueName, func(q *QueueConfig, v string) { q.Name = v })},
	{key: "max_messages", apply: parseInto(parseCount, func(q *QueueConfig, v int) { q.MaxMessages = v })},
	{key: "max_bytes", apply: parseInto(parseSize, func(q *QueueConfig, v int64) { q.MaxBytes = v })},
	{key: "ttl", apply: parseInto(parseTTL, func(q *QueueConfig, v time.Duration) { q.TTL = v })},
	{key: "max_delivery_num", apply: parseInto(parseMaxDeliveryNum, func(q *QueueConfig, v int) { q.MaxDeliveryNum = v })},
	{key: "mode", apply: parseInto(parseChoice(Parallel, Serial), func(q *QueueConfig, v QueueMode) { q.Mode = v })},
	section("transfer", transferSettings, func(q *QueueConfig) *TransferConfig { return &q.Transfer }),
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

// flatKeysOf returns what a source without nesting may set.
func flatKeysOf[T any](settings []configSetting[T]) (keys []string) {
	for _, s := range settings {
		keys = append(keys, s.spellings()...)
		for _, inner := range s.nested {
			keys = append(keys, s.key+"."+inner)
		}
	}
	return keys
}

func (s configSetting[T]) isSpelt(key string) bool {
	return slices.ContainsFunc(s.spellings(), func(name string) bool { return strings.EqualFold(name, key) })
}

// applySettings stores the entries of one source, or of one queue, in target.
func applySettings[T any](target *T, settings []configSetting[T], entries []configEntry) error {
	applied := map[string]configEntry{}
	for _, entry := range gatherSections(settings, entries) {
		setting, err := findSetting(settings, entry)
		if err != nil {
			return err
		}
		if err := refusePlaceholder(entry.value); err != nil && !setting.secret {
			return inSetting(entry.written, err)
		}
		before := *target
		if err := setting.apply(target, entry.value); err != nil {
			return inSetting(entry.written, err)
		}
		// Comparing the results lets 5 agree with "5", and TRUE with true.
		key := cmp.Or(setting.sameAs, setting.key)
		if earlier, repeated := applied[key]; repeated && !reflect.DeepEqual(before, *target) {
			if setting.nested != nil || setting.secret {
				return fmt.Errorf("%s is given twice, in different ways; keep one", key)
			}
			return fmt.Errorf("%s is %s but %s is %s; they are one setting, so keep one",
				earlier.written, describeValue(earlier.value), entry.written, describeValue(entry.value))
		}
		applied[key] = entry
	}
	return nil
}

// gatherSections turns the keys of a flat source, such as tls.cert and tls.key,
// into one entry for each section.
func gatherSections[T any](settings []configSetting[T], entries []configEntry) (gathered []configEntry) {
	sections := map[string][]configEntry{}
	for _, entry := range entries {
		name, inner, isDotted := strings.Cut(entry.key, ".")
		if isDotted && slices.ContainsFunc(settings, func(s configSetting[T]) bool { return s.nested != nil && s.isSpelt(name) }) {
			name, entry.key = strings.ToLower(name), inner
			sections[name] = append(sections[name], entry)
		} else {
			gathered = append(gathered, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		gathered = append(gathered, configEntry{key: name, written: name, value: sections[name]})
	}
	return gathered
}

func findSetting[T any](settings []configSetting[T], entry configEntry) (configSetting[T], error) {
	var known []string
	for _, s := range settings {
		if s.isSpelt(entry.key) {
			return s, nil
		}
		known = append(known, s.key)
	}
	return configSetting[T]{}, fmt.Errorf("unknown key %s; the keys are %s; did you mean %s?",
		shownKey(entry, hasSecrets(settings)), strings.Join(known, ", "), nearestName(entry.key, flatKeysOf(settings)))
}
