package main

// client says who sends and receives.
type client string

const (
	// goClient is Postbag's own over TCP, against ActiveMQ's own. Each shares a process with its broker.
	goClient client = "Go"
	// javaClient is ActiveMQ's against both brokers, which have processes of their own.
	javaClient client = "Java"
	// stompClient writes STOMP's frames to both brokers, which have processes of their own.
	stompClient client = "STOMP"
	// postgres is javaClient, with both brokers' messages in PostgreSQL.
	postgres client = "PostgreSQL"
	// embedded is the in-process client, against vm://.
	embedded client = "embedded"
)

// figure is a field of a run's JSON.
type figure string

const (
	rate figure = "msgs_per_s"
	p50  figure = "p50_us"
	p99  figure = "p99_us"
	p999 figure = "p999_us"
)

// row is a comparison. Its floor and aim are for Postbag's figure over ActiveMQ's, or 0 for none.
type row struct {
	name   string
	client client
	figure figure
	flags  string
	// ownFlags and peerFlags go to one side only.
	ownFlags, peerFlags string
	floor, aim          float64
}

const (
	send1   = "--workload send"
	send16  = "--workload send --producers 16"
	pipe    = "--workload pipe --producers 16 --consumers 16"
	tx      = "--workload tx --consumers 16"
	drain   = "--workload drain"
	latency = "--workload latency"
	virtual = "--workload virtual --consumers 10"
	// paced is given half of ActiveMQ's rate in pipe, with the same settings.
	paced = "--workload paced --producers 16 --consumers 16"
	// storeFirst keeps ActiveMQ from delivering a message before it is stored, which Postbag never does.
	storeFirst = "--concurrent-store false"
)

var rows = []row{
	{"send, 1 producer", goClient, rate, send1, "", "", 0.85, 1},
	{"send, 1 producer, against TCP", embedded, rate, send1, "", "--transport tcp", 1, 0},
	{"median latency, µs", goClient, p50, latency, "", storeFirst, 1.25, 1},
	{"send, 16 producers", goClient, rate, send16, "", "", 2, 3},
	{"pipe, 16 by 16", goClient, rate, pipe, "", "", 2.2, 4},
	{"99th percentile, µs", goClient, p99, paced, "", storeFirst, 1, 0},
	{"99.9th percentile, µs", goClient, p999, paced, "", storeFirst, 1, 0},
	{"tx, 16 sessions", goClient, rate, tx, "", "", 2.5, 4},
	{"drain", goClient, rate, drain, "", "", 4, 6},
	{"drain, after a restart", goClient, rate, drain, "--restart", "", 2, 5},
	{"topic, 10 durable subscribers", goClient, rate, "--workload topic --consumers 10", "", "", 2, 0},
	{"virtual topic, 10 queues", goClient, rate, virtual, "", "", 2, 0},
	{"pipe, 100 bytes", goClient, rate, pipe + " --size 100", "", "", 1, 0},
	{"send, 4 producers, 1 MiB", goClient, rate, "--workload send --producers 4 --size 1048576", "", "", 1, 0},
	{"pipe, 4 by 4, 1 MiB", goClient, rate, "--workload pipe --producers 4 --consumers 4 --size 1048576", "", "", 1, 0},
	{"pipe, periodic", goClient, rate, pipe + " --durability periodic", "", "", 2, 4},
	{"tx, batches of 100", goClient, rate, "--workload tx --batch 100", "", "", 2, 4},
	{"selector", goClient, rate, "--workload selector", "", "", 1, 3},
	{"poison", goClient, rate, "--workload poison", "", "", 1, 3},

	{"send, 1 producer", javaClient, rate, send1, "", "", 0.9, 1},
	{"median latency, µs", javaClient, p50, latency, "", storeFirst, 1.25, 1},
	{"send, 16 producers", javaClient, rate, send16, "", "", 1.6, 3},
	{"pipe, 16 by 16", javaClient, rate, pipe, "", "", 2.2, 4},
	{"tx, 16 sessions", javaClient, rate, tx, "", "", 2, 4},
	{"XA in two phases, 16 sessions", javaClient, rate, "--workload xa --consumers 16", "", "", 1.5, 0},
	{"drain", javaClient, rate, drain, "", "", 2.2, 6},
	{"virtual topic, 10 queues", javaClient, rate, virtual, "", "", 2, 0},

	{"send with receipts, 16 producers", stompClient, rate, "--workload stomp --producers 16", "", "", 1.5, 0},

	{"send, 1 producer", postgres, rate, send1, "", "", 0.9, 0},
	{"send, 16 producers", postgres, rate, send16, "", "", 2, 0},
	{"pipe, 16 by 16", postgres, rate, pipe, "", "", 2.5, 0},
	{"tx, 16 sessions", postgres, rate, tx, "", "", 2, 0},
	{"drain", postgres, rate, drain, "", "", 8, 0},

	{"send, 1 producer", embedded, rate, send1, "", "", 0, 0},
	{"send, 16 producers", embedded, rate, send16, "", "", 0, 0},
	{"pipe, 16 by 16", embedded, rate, pipe, "", "", 0, 0},
	{"drain", embedded, rate, drain, "", "", 0, 0},
}

func (r row) label() string { return string(r.client) + ": " + r.name }

// lead returns how many times better Postbag is at a ratio.
func (r row) lead(ratio float64) float64 {
	if r.figure == rate {
		return ratio
	}
	return 1 / ratio
}

func (r row) verdict(ratio float64) string {
	switch {
	case r.aim > 0 && r.lead(ratio) >= r.lead(r.aim):
		return "aim met"
	case r.floor == 0:
		return ""
	case r.lead(ratio) >= r.lead(r.floor):
		return "floor met"
	}
	return "floor missed"
}
