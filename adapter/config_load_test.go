package adapter

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var sampleConfigFormats = []string{"yaml", "toml", "json", "properties"}

// sampleConfig is what each testdata/full.* file says.
func sampleConfig() Config {
	return Config{
		Name: "tokyo", DataDir: "/var/lib/postbag", Listen: "127.0.0.1:4333", HTTP: "127.0.0.1:8333",
		NonPersistent: true, Sync: SyncPeriodic, NoAutoCreate: true, DeadMessageQueue: "Dead.Letters",
		MaxDeliveryNum: 5, AutoDeleteMessage: true, MaxMemory: 67_108_864,
		Queues: []QueueConfig{
			{Name: "Orders.EU", MaxMessages: 100_000, MaxBytes: 1_500_000_000, TTL: 90 * time.Minute, MaxDeliveryNum: 3, Mode: Serial},
			{Name: "注文 2", MaxBytes: 4096, MaxDeliveryNum: Unlimited},
		},
	}
}

func sampleConfigText(t testing.TB, format string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/full." + format)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeConfigFile(t *testing.T, format, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "postbag."+format)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func assertLoads(t *testing.T, path string, want Config) {
	t.Helper()
	got, err := LoadConfig(path)
	if err != nil {
		t.Fatal(err)
	}
	assertConfig(t, got, want)
}

func TestLoadConfigWithoutAFileSetsNothing(t *testing.T) {
	assertLoads(t, "", Config{})
}

func TestLoadConfigReadsTheDefaultsWrittenOut(t *testing.T) {
	want := configDefaults()
	want.Listen, want.MaxMemory = "127.0.0.1:4222", 0
	assertLoads(t, "testdata/defaults.yaml", want)
}

func TestLoadConfigReadsEveryFormatHoweverItWasSaved(t *testing.T) {
	utf16 := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, save := range map[string]func(string) string{
		"clean":           func(text string) string { return text },
		"byte-order mark": func(text string) string { return "\ufeff" + text },
		"UTF-16":          utf16,
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"trailing spaces": strings.NewReplacer("\n", "  \n").Replace,
		"letter case": strings.NewReplacer("queues", "Queues", "max_", "MAX_", "RMSystemName", "rmsystemname",
			"periodic", "Periodic", "serial", "SERIAL", "MiB", "mib").Replace,
	} {
		for _, format := range sampleConfigFormats {
			t.Run(name+"/"+format, func(t *testing.T) {
				assertLoads(t, writeConfigFile(t, format, save(sampleConfigText(t, format))), sampleConfig())
			})
		}
	}
}

func TestLoadConfigReadsValuesAsWritten(t *testing.T) {
	named := func(names ...string) (c Config) {
		for _, name := range names {
			c.Queues = append(c.Queues, QueueConfig{Name: name})
		}
		return c
	}
	for _, test := range []struct {
		format, text string
		want         Config
	}{
		{"yaml", "", Config{}},
		{"YML", "name: a", Config{Name: "a"}},
		{"yaml", "---\nname: a\n---\n", Config{Name: "a"}},
		{"yaml", "queues:\n# - name: a", Config{}},
		{"yaml", "queues: [{name: 007}, {name: 1.10}, {name: True}, {name: 2024-01-02}]", named("007", "1.10", "True", "2024-01-02")},
		{"yaml", "max_delivery_num: 010", Config{MaxDeliveryNum: 10}},
		{"yaml", "max_delivery_num: 512", Config{MaxDeliveryNum: 512}},
		{"yaml", "max_delivery_num: 0\nmax_memory: 0", Config{MaxDeliveryNum: Unlimited, MaxMemory: Unlimited}},
		{"yaml", `dead_message_queue: ""`, Config{NoDMQ: true}},
		{"yaml", "queues: [&a {name: a, ttl: 1s}, {<<: *a, name: b}]", Config{Queues: []QueueConfig{{Name: "a", TTL: time.Second}, {Name: "b", TTL: time.Second}}}},
		{"json", `{"RMMaxDeliveryNum": "5", "max_delivery_num": 5}`, Config{MaxDeliveryNum: 5}},
		{"json", `{"max_memory": 9007199254740993}`, Config{MaxMemory: 9007199254740993}},
		{"json", `{" sync ": " always "}`, Config{Sync: SyncAlways}},
		{"properties", "RMDeadMessageQueueName=", Config{NoDMQ: true}},
		{"properties", "persistent : FALSE", Config{NonPersistent: true}},
		{"properties", "data=C:\\\\a\\\r\n  b\\\\\r\nname=n", Config{DataDir: `C:\ab\`, Name: "n"}},
		{"properties", "# Shift JIS \x95\x5c\nname=\\u6771\\u4eac", Config{Name: "東京"}},
		{"properties", "queues.10.name=c\nqueues.2.name=a#b\nqueues.3.name=b \\#1", named("a#b", "b #1", "c")},
	} {
		t.Run(test.format+"/"+test.text, func(t *testing.T) {
			assertLoads(t, writeConfigFile(t, test.format, test.text), test.want)
		})
	}
}

func TestLoadConfigNamesFileKeyAndCause(t *testing.T) {
	for _, test := range []struct{ format, text, want string }{
		{"ini", "name=a", "must end in .yaml, .yml, .toml, .json or .properties"},
		{"yaml", "name: a\n\tdata: b", "line 2"},
		{"toml", "name = 'a'\ndata = b", "line 2"},
		{"json", "{\n\"name\": \"a\",}", "line 2"},
		{"json", `{} {"name": "a"}`, "after top-level value"},
		{"properties", "name=a\ndata=C:\\users", "line 2: invalid unicode literal"},
		{"yaml", "name=a", `expected keys with values, found "name=a"`},
		{"yaml", "name: a\n---\ndata: b", "line 2: a second document"},
		{"yaml", "name: !env HOST", "a tag is not supported"},
		{"yaml", "queues: &a [*a]", "contains itself"},

		{"yaml", "maxDeliveryNum: 3", `unknown key "maxDeliveryNum"; the keys are name, data,`},
		{"yaml", "Extra:", `unknown key "Extra"`},
		{"toml", "[Extra]", `unknown key "Extra"`},
		{"properties", "name.First=a\nname=b", `unknown key "name.First"`},
		{"yaml", "queues: [{name: a}, {name: b, MaxSize: 1}]", `queues: item 2 ("b"): unknown key "MaxSize"`},
		{"properties", "queues.7.MaxSize=1", `queues: item 7: unknown key "MaxSize"`},

		{"yaml", "max_delivery_num: 3\nRMMaxDeliveryNum: 4", `max_delivery_num is "3" but RMMaxDeliveryNum is "4"`},
		{"yaml", "dead_message_queue: ''\nRMDeadMessageQueueName: DMQ", `dead_message_queue is "" but RMDeadMessageQueueName is "DMQ"`},
		{"yaml", "Name: a\nname: b", `Name is "a" but name is "b"`},
		{"yaml", "name: a\nname: b", `"name" already defined`},
		{"json", `{"queues": [{"name": "a", "name": "b"}]}`, `"name" is given twice`},
		{"properties", "queues.0.name=a\nqueues.0.name=b", `line 2: queues.0.name is given twice`},
		{"yaml", "queues: [{name: a}, {name: a}]", `queues: queue "a" is declared twice`},

		{"yaml", "RMMaxDeliveryNum: 10.5", `RMMaxDeliveryNum: expected a whole number, found "10.5"`},
		{"toml", "max_delivery_num = 10.5", "max_delivery_num: expected a whole number, found the decimal number 10.5"},
		{"json", `{"max_delivery_num": true}`, "max_delivery_num: expected a whole number, found true"},
		{"yaml", "max_delivery_num:", "max_delivery_num: expected a whole number, found no value"},
		{"yaml", "max_delivery_num: -1", "max_delivery_num: -1 is negative; use 0 for no limit"},
		{"yaml", "max_delivery_num: 513", "max_delivery_num: 513 is out of range"},
		{"yaml", "persistent: 0", `persistent: expected true or false, found "0"`},
		{"yaml", "sync: never", `sync: expected always or periodic, found "never"`},
		{"yaml", "listen: 4222", `listen: "4222" is not host:port`},
		{"yaml", "name: my broker", `name: "my broker" contains a space`},
		{"yaml", `name: ""`, `name: "" is not 1 to 255 bytes`},
		{"properties", "data=${data}", "data: write the value in place of ${data}"},
		{"yaml", `data: ""`, "data: expected a directory"},
		{"yaml", "dead_message_queue:", `dead_message_queue: expected a queue's name, or "" for none`},
		{"yaml", `dead_message_queue: "DMQ "`, `dead_message_queue: "DMQ " begins or ends with white space`},
		{"properties", `dead_message_queue=""`, `dead_message_queue: the quotes would be part of the value`},
		{"properties", "dead_message_queue=DMQ # default", "dead_message_queue: a comment needs its own line"},
		{"properties", "dead_message_queue=caf\xe9", "is not UTF-8"},
		{"yaml", "dead_message_queue: dead\u00a0letters", `"dead\u00a0letters" contains a no-break space`},
		{"yaml", "max_memory: 10.5", "max_memory: expected whole bytes or a size such as 64MiB"},
		{"yaml", "max_memory: 1,5MB", "max_memory: expected whole bytes"},
		{"yaml", "max_memory: 64M", "max_memory: expected whole bytes"},
		{"yaml", "max_memory: -1", "max_memory: -1 is negative"},
		{"yaml", "max_memory: 0.0001kB", "max_memory: 0.0001kB is out of range"},
		{"yaml", "max_memory: 8192PiB", "max_memory: 8192PiB is out of range"},
		{"yaml", "queues: {orders: {ttl: 1s}}", "queues: expected a file's list of queues"},
		{"properties", "queues=a\nqueues.0.name=b", "queues: expected a file's list of queues"},
		{"yaml", "queues: [orders]", `queues: item 1: expected a queue's keys, such as name, found text`},
		{"yaml", "queues: [{ttl: 1s}]", "queues: item 1 has no name"},
		{"yaml", `queues: [{name: "a\tb"}]`, `queues: item 1 ("a\tb"): name: `},
		{"json", `{"queues": [{"name": 1.10}]}`, "name: expected text in quotes, found 1.10"},
		{"yaml", "queues: [{name: a, ttl: 60}]", `("a"): ttl: expected a duration with a unit`},
		{"yaml", "queues: [{name: a, ttl: -1s}]", `("a"): ttl: -1s is negative`},
		{"yaml", "queues: [{name: a, mode: fifo}]", `("a"): mode: expected parallel or serial`},

		{"yaml", "openwire: tcp://127.0.0.1:61616", "is not host:port"},
		{"yaml", "link: {peers: []}", "peers: the list is empty"},
		{"yaml", "link: {secret: '${SECRET}'}", "SECRET is not set"},
		{"yaml", "queues: [{name: a, transfer: {}}]", "transfer: expected keys such as peer"},
		{"yaml", "link: {secrte: s}", `link: unknown key "secrte"; the keys are listen, secret, peers`},
		{"yaml", "link: 127.0.0.1:7422", "link: expected keys such as listen under it"},
		{"yaml", "link: {peers: [{address: a:1}]}", "peers: item 1 has no name"},
		{"yaml", "link: {peers: [{name: a, queues: []}]}", "queues: expected the names of queues"},
		{"yaml", "link: {peers: [{name: a, queues: [orders*]}]}", "must be whole dot-separated parts"},
		{"yaml", "link: {secret: a}\nlink.secret: b", "link is given twice"},
		{"yaml", "network:", "network: expected keys such as discovery"},
		{"toml", "[ha]", "ha: expected keys such as mode"},
		{"json", `{"users": []}`, "users: the list is empty"},
		{"properties", "ha.mode=raft", "ha.mode: expected database, shared_store, database_lease, replicated or external"},
		{"yaml", "queues: [{name: a, transfer: {qos: twice}}]", `("a"): transfer: qos: expected in_order or exactly_once`},
		{"properties", "queues.0.transfer.lifetime=10", "transfer.lifetime: expected a duration"},
	} {
		t.Run(test.format+"/"+test.text, func(t *testing.T) {
			path := writeConfigFile(t, test.format, test.text)
			_, err := LoadConfig(path)
			assertConfigError(t, err, path, test.want)
		})
	}
}

func TestLoadConfigReportsAMissingFile(t *testing.T) {
	_, err := LoadConfig("testdata/absent.yaml")
	assertConfigError(t, err, "testdata/absent.yaml")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error = %v, want it to match fs.ErrNotExist", err)
	}
}

func TestEnvironmentOverridesTheFile(t *testing.T) {
	t.Setenv("POSTBAG_MAX_DELIVERY_NUM", " 7 ")
	t.Setenv("POSTBAG_RMSYSTEMNAME", "osaka")
	t.Setenv("POSTBAG_DEAD_MESSAGE_QUEUE", "")
	t.Setenv("POSTBAG_PERSISTENT", "true")
	t.Setenv("POSTBAG_HTTP", "")
	t.Setenv("POSTBAG_URL", "unrelated")
	want := sampleConfig()
	want.MaxDeliveryNum, want.Name, want.NonPersistent, want.HTTP = 7, "osaka", false, ""
	want.DeadMessageQueue, want.NoDMQ = "", true
	for _, format := range sampleConfigFormats {
		assertLoads(t, "testdata/full."+format, want)
	}
	assertLoads(t, "", Config{Name: "osaka", MaxDeliveryNum: 7, NoDMQ: true})
}

func TestEnvironmentRestoresADMQThatTheFileRemoved(t *testing.T) {
	t.Setenv("POSTBAG_DEAD_MESSAGE_QUEUE", "dead")
	assertLoads(t, writeConfigFile(t, "properties", "RMDeadMessageQueueName="), Config{DeadMessageQueue: "dead"})
}

func TestEnvironmentErrorsNameTheVariable(t *testing.T) {
	for _, test := range []struct{ variable, value, cause string }{
		{"POSTBAG_MAX_DELIVERY_NUM", "ten", `: expected a whole number, found "ten"`},
		{"POSTBAG_DEAD_MESSAGE_QUEUE", `""`, ": the quotes"},
		{"POSTBAG_QUEUES", "orders", ": expected a file's list of queues"},
		{"POSTBAG_OPENWIRE", "61616", `: "61616" is not host:port`},
		{"POSTBAG_HA_MODE", "raft", ": expected database, shared_store"},
		{"POSTBAG_LINK_LISTEN", "7422", `: "7422" is not host:port`},
		{"POSTBAG_RMSYSTEMNAME", "osaka", ` is "osaka"; they are one setting`},
	} {
		t.Run(test.variable, func(t *testing.T) {
			t.Setenv("POSTBAG_NAME", "tokyo")
			t.Setenv(test.variable, test.value)
			_, err := LoadConfig("")
			assertConfigError(t, err, test.variable+test.cause)
		})
	}
}

// Whatever a file gets past LoadConfig must also get past Start, whose errors
// cannot name the file. Settings that depend on each other are left to Start,
// because a program may complete them.
func FuzzConfigFile(f *testing.F) {
	for i, format := range sampleConfigFormats {
		f.Add(uint8(i), sampleConfigText(f, format))
	}
	f.Fuzz(func(t *testing.T, format uint8, text string) {
		c, err := LoadConfig(writeConfigFile(t, sampleConfigFormats[int(format)%len(sampleConfigFormats)], text))
		if err != nil {
			return
		}
		c.Link, c.TLS, c.Users, c.AllowAnonymous = LinkConfig{}, TLSConfig{}, nil, true
		for i := range c.Queues {
			c.Queues[i].Transfer = TransferConfig{}
		}
		if _, err := c.resolved(); err != nil {
			t.Errorf("loaded, then refused: %v", err)
		}
	})
}
