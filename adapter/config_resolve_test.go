package adapter

import (
	"errors"
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/internal/fault"
)

func assertConfig(t *testing.T, got, want Config) {
	t.Helper()
	got.Logger, want.Logger = nil, nil
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Config (-want +got):\n%s", diff)
	}
}

func assertConfigError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	if !errors.Is(err, fault.InvalidArgument) {
		t.Fatalf("error = %v, want an invalid argument", err)
	}
	for _, fragment := range fragments {
		if !strings.Contains(err.Error(), fragment) {
			t.Errorf("error = %v\nwant it to contain: %s", err, fragment)
		}
	}
}

func configDefaults() Config {
	return Config{
		Name: "postbag", DataDir: "./postbag-data", Sync: SyncAlways,
		DeadMessageQueue: "DMQ", MaxDeliveryNum: 10, MaxMemory: 268_435_456, IdempotencyWindow: time.Hour,
	}
}

func TestResolvedFillsDefaults(t *testing.T) {
	tests := map[string]struct {
		given   Config
		differs func(*Config)
	}{
		"zero":   {Config{}, func(*Config) {}},
		"no DMQ": {Config{NoDMQ: true}, func(c *Config) { c.NoDMQ, c.DeadMessageQueue = true, "" }},
		"non-persistent has no DMQ": {
			Config{NonPersistent: true, DeadMessageQueue: "DMQ"},
			func(c *Config) { c.NonPersistent, c.DeadMessageQueue = true, "" },
		},
		"unlimited": {
			Config{MaxDeliveryNum: Unlimited, MaxMemory: Unlimited},
			func(c *Config) { c.MaxDeliveryNum, c.MaxMemory = Unlimited, math.MaxInt64 },
		},
		"given values stay": {
			Config{Name: "東京", Listen: "localhost:0", HTTP: "[::1]:65535", Sync: SyncPeriodic, DeadMessageQueue: "dead", MaxDeliveryNum: 512, MaxMemory: 1},
			func(c *Config) {
				c.Name, c.Listen, c.HTTP, c.Sync = "東京", "localhost:0", "[::1]:65535", SyncPeriodic
				c.DeadMessageQueue, c.MaxDeliveryNum, c.MaxMemory = "dead", 512, 1
			},
		},
		"queues": {
			Config{Queues: []QueueConfig{
				{Name: "a"},
				{Name: "A", MaxMessages: Unlimited, MaxBytes: Unlimited, MaxDeliveryNum: Unlimited},
				{Name: "b", MaxMessages: 2, MaxBytes: 3, TTL: time.Second, MaxDeliveryNum: 1, Mode: Serial},
			}},
			func(c *Config) {
				c.Queues = []QueueConfig{
					{Name: "a"},
					{Name: "A", MaxMessages: Unlimited, MaxBytes: Unlimited, MaxDeliveryNum: Unlimited},
					{Name: "b", MaxMessages: 2, MaxBytes: 3, TTL: time.Second, MaxDeliveryNum: 1, Mode: Serial},
				}
			},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			want := configDefaults()
			test.differs(&want)
			got, err := test.given.resolved()
			if err != nil {
				t.Fatal(err)
			}
			assertConfig(t, got, want)
		})
	}
}

func TestResolvedLogsOnlyWarningsUnlessGivenALogger(t *testing.T) {
	if got, _ := (Config{}).resolved(); got.Logger.Enabled(t.Context(), slog.LevelInfo) || !got.Logger.Enabled(t.Context(), slog.LevelWarn) {
		t.Error("the default logger does not start at warnings")
	}
	if got, _ := (Config{Logger: slog.Default()}).resolved(); got.Logger != slog.Default() {
		t.Error("the given logger was replaced")
	}
}

func TestResolvedLeavesTheCallersQueuesAlone(t *testing.T) {
	queues := []QueueConfig{{Name: "a", MaxBytes: Unlimited}}
	if _, err := (Config{Queues: queues}).resolved(); err != nil {
		t.Fatal(err)
	}
	if want := (QueueConfig{Name: "a", MaxBytes: Unlimited}); queues[0] != want {
		t.Errorf("queue = %+v, want %+v", queues[0], want)
	}
}

func TestResolvedRefusesBadSettings(t *testing.T) {
	declaring := func(queues ...QueueConfig) Config { return Config{Queues: queues} }
	for want, given := range map[string]Config{
		`Name (name): "my broker" contains a space`:                         {Name: "my broker"},
		`Listen (listen): "4222" is not host:port`:                          {Listen: "4222"},
		`Listen (listen): "nats://localhost:4222" is not host:port`:         {Listen: "nats://localhost:4222"},
		`HTTP (http): the port of "localhost:65536"`:                        {HTTP: "localhost:65536"},
		`HTTP (http): the port of "localhost:"`:                             {HTTP: "localhost:"},
		`Sync (sync): "never" is not one of ["always" "periodic"]`:          {Sync: "never"},
		`DeadMessageQueue (dead_message_queue): "dead" contradicts NoDMQ`:   {NoDMQ: true, DeadMessageQueue: "dead"},
		`DeadMessageQueue (dead_message_queue): `:                           {DeadMessageQueue: "a\nb"},
		`MaxDeliveryNum (max_delivery_num): 513 is out of range`:            {MaxDeliveryNum: 513},
		`MaxDeliveryNum (max_delivery_num): -2 is out of range`:             {MaxDeliveryNum: -2},
		`IdempotencyWindow (idempotency_window): it must be a time above 0`: {IdempotencyWindow: Unlimited},
		`MaxMemory (max_memory): -2 is negative`:                            {MaxMemory: -2},
		`queue "": Name (name): `:                                           declaring(QueueConfig{}),
		`queue "a" is declared twice`:                                       declaring(QueueConfig{Name: "a"}, QueueConfig{Name: "b"}, QueueConfig{Name: "a"}),
		`queue "a": MaxMessages (max_messages): -2 is negative`:             declaring(QueueConfig{Name: "a", MaxMessages: -2}),
		`queue "a": MaxBytes (max_bytes): -2 is negative`:                   declaring(QueueConfig{Name: "a", MaxBytes: -2}),
		`queue "a": TTL (ttl): -1s is negative`:                             declaring(QueueConfig{Name: "a", TTL: -time.Second}),
		`queue "a": MaxDeliveryNum (max_delivery_num): 513 is out of range`: declaring(QueueConfig{Name: "a", MaxDeliveryNum: 513}),
		`queue "a": Mode (mode): "fifo" is not one of`:                      declaring(QueueConfig{Name: "a", Mode: "fifo"}),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := given.resolved()
			assertConfigError(t, err, want)
		})
	}
}
