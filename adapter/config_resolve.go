package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/logging"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	defaultBrokerName        = "postbag"
	defaultDataDir           = "./postbag-data"
	defaultDeadMessageQueue  = "DMQ"
	defaultMaxDeliveryNum    = 10
	defaultIdempotencyWindow = time.Hour
	defaultMaxMemory         = 256 << 20

	highestMaxDeliveryNum = 512
)

// resolved validates c and returns a copy with the defaults filled in. In the
// copy, an empty DeadMessageQueue means none. A queue's zero fields stay zero, for the policies.
func (c Config) resolved() (Config, error) {
	c.Name = cmp.Or(c.Name, defaultBrokerName)
	c.DataDir = cmp.Or(c.DataDir, defaultDataDir)
	c.Sync = cmp.Or(c.Sync, SyncAlways)
	c.MaxDeliveryNum = cmp.Or(c.MaxDeliveryNum, defaultMaxDeliveryNum)
	c.IdempotencyWindow = cmp.Or(c.IdempotencyWindow, defaultIdempotencyWindow)
	c.MaxMemory = cmp.Or(c.MaxMemory, defaultMaxMemory)
	c.Logger = logging.OrDefault(c.Logger)
	c.Queues, c.Link, c.Network, c.HA.Nodes = slices.Clone(c.Queues), c.Link.clone(), c.Network.clone(), slices.Clone(c.HA.Nodes)
	c.HTTPHosts, c.TLS.OneWay = slices.Clone(c.HTTPHosts), slices.Clone(c.TLS.OneWay)
	c.Policies = slices.Clone(c.Policies)
	for i, p := range c.Policies {
		c.Policies[i].Forward = slices.Clone(p.Forward)
	}
	if err := c.validate(); err != nil {
		return Config{}, fault.New(fault.InvalidArgument, "configuration: %v", err)
	}

	if c.NoDMQ || c.NonPersistent {
		c.DeadMessageQueue = ""
	} else {
		c.DeadMessageQueue = cmp.Or(c.DeadMessageQueue, defaultDeadMessageQueue)
	}
	if c.MaxMemory == Unlimited {
		c.MaxMemory = math.MaxInt64
	}
	for _, q := range c.Queues {
		if err := c.peering().CheckQueue(q.declaration(), c.DeadMessageQueue); err != nil {
			return Config{}, fault.New(fault.InvalidArgument, "configuration: Queues (queues): queue %q: Transfer (transfer): %v", q.Name, err)
		}
	}
	if err := c.checkForwards(); err != nil {
		return Config{}, fault.New(fault.InvalidArgument, "configuration: Policies (policies): %v", err)
	}
	return c, nil
}

func (q QueueConfig) declaration() wire.CreateQueue {
	return wire.CreateQueue{Name: q.Name, Settings: wire.QueueSettings{
		MaxMessages: max(q.MaxMessages, 0), MaxBytes: max(q.MaxBytes, 0), TTL: max(q.TTL, 0),
		MaxDeliveryNum: q.MaxDeliveryNum, Serial: q.Mode == Serial, Transfer: q.Transfer.settings(),
	}}
}

// validate names each setting both as a field and as a key, because a Config
// comes from code as well as from files and flags.
func (c Config) validate() error {
	return cmp.Or(
		inSetting("Name (name)", checkBrokerName(c.Name)),
		inSetting("Listen (listen)", c.checkExposure(c.Listen, forClients)),
		inSetting("HTTP (http)", c.checkExposure(c.HTTP, forHTTP)),
		inSetting("OpenWire (openwire)", c.checkExposure(c.OpenWire, forOpenWire)),
		inSetting("Stomp (stomp)", c.checkExposure(c.Stomp, forStomp)),
		inSetting("StompWebSocket (stomp_websocket)", c.checkExposure(c.StompWebSocket, forStompWebSocket)),
		inSetting("StompOrigins (stomp_origins)", checkEach(c.StompOrigins, checkOrigin)),
		inSetting("HTTPHosts (http_hosts)", checkEach(c.HTTPHosts, checkHostName)),
		inSetting("Users (users)", c.checkUsers()),
		inSetting("Sync (sync)", checkChoice(c.Sync, SyncAlways, SyncPeriodic)),
		inSetting("DeadMessageQueue (dead_message_queue)", checkDeadMessageQueue(c.DeadMessageQueue, c.NoDMQ)),
		inSetting("MaxDeliveryNum (max_delivery_num)", checkMaxDeliveryNum(c.MaxDeliveryNum)),
		inSetting("MaxMemory (max_memory)", checkLimit(c.MaxMemory)),
		inSetting("IdempotencyWindow (idempotency_window)", checkWindow(c.IdempotencyWindow)),
		inSetting("Queues (queues)", checkQueues(c.Queues)),
		inSetting("Policies (policies)", checkPolicies(c.Policies)),
		inSetting("TLS (tls)", c.TLS.validate()),
		inSetting("Network (network)", c.checkNetwork()),
		inSetting("Link (link)", c.checkLink()),
		inSetting("HA (ha)", c.checkHA()),
	)
}

func (q QueueConfig) validate() error {
	return cmp.Or(
		inSetting("Name (name)", message.CheckPermanentName(q.Name)),
		inSetting("MaxMessages (max_messages)", checkLimit(int64(q.MaxMessages))),
		inSetting("MaxBytes (max_bytes)", checkLimit(q.MaxBytes)),
		inSetting("TTL (ttl)", checkTimeLimit(q.TTL)),
		inSetting("MaxDeliveryNum (max_delivery_num)", checkMaxDeliveryNum(q.MaxDeliveryNum)),
		inSetting("Mode (mode)", checkChoice(cmp.Or(q.Mode, Parallel), Parallel, Serial)),
		inSetting("Transfer.QoS (transfer.qos)", checkChoice(cmp.Or(q.Transfer.QoS, InOrder), InOrder, ExactlyOnce)),
	)
}

// inSetting puts the name of a setting in front of its error, if it has one.
func inSetting(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func checkQueues(queues []QueueConfig) error {
	for _, q := range queues {
		if err := q.validate(); err != nil {
			return fmt.Errorf("queue %q: %w", q.Name, err)
		}
	}
	return checkDistinctQueues(queues)
}

func checkDistinctQueues(queues []QueueConfig) error {
	declared := make(map[string]bool, len(queues))
	for _, q := range queues {
		if declared[q.Name] {
			return fmt.Errorf("queue %q is declared twice", q.Name)
		}
		declared[q.Name] = true
	}
	return nil
}

// The engine takes the broker's name as its server name, which has no spaces.
func checkBrokerName(name string) error {
	if strings.ContainsFunc(name, unicode.IsSpace) {
		return fmt.Errorf("%q contains a space", name)
	}
	if message.CheckName(name) != nil {
		return fmt.Errorf("%q is not 1 to %d bytes of printable UTF-8", name, message.MaxName)
	}
	return nil
}

func checkDeadMessageQueue(name string, noDMQ bool) error {
	switch {
	case name == "":
		return nil
	case noDMQ:
		return fmt.Errorf("%q contradicts NoDMQ; set only one of them", name)
	}
	return message.CheckPermanentName(name)
}

func checkAddress(address string) error {
	if address == "" {
		return nil
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, " \t/@") {
		return fmt.Errorf("%q is not host:port, such as 127.0.0.1:4222", address)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the port of %q is not a number from 0 to 65535", address)
	}
	return nil
}

func checkHostName(name string) error {
	if name == "" || strings.ContainsAny(name, " \t/@:*") {
		return fmt.Errorf("%q is not a host's name alone, such as mq.example.com", name)
	}
	return nil
}

func checkOrigin(origin string) error {
	parsed, err := url.Parse(strings.TrimSuffix(origin, "/"))
	if origin != "*" && (err != nil || parsed.Host == "" || strings.Contains(parsed.Host, "*") || *parsed != url.URL{Scheme: parsed.Scheme, Host: parsed.Host} || parsed.Scheme == "") {
		return fmt.Errorf("%q is neither an origin, such as https://shop.example.com, nor *", origin)
	}
	return nil
}

func checkChoice[T ~string](value T, choices ...T) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%q is not one of %q", value, choices)
	}
	return nil
}

func checkMaxDeliveryNum(n int) error {
	if n < Unlimited || n > highestMaxDeliveryNum {
		return fmt.Errorf("%d is out of range; use 1 to %d, or Unlimited", n, highestMaxDeliveryNum)
	}
	return nil
}

func checkLimit(n int64) error {
	if n < Unlimited {
		return fmt.Errorf("%d is negative; use Unlimited for no limit", n)
	}
	return nil
}

func checkTimeLimit(limit time.Duration) error {
	if limit < Unlimited {
		return fmt.Errorf("%v is negative; use Unlimited for no limit", limit)
	}
	return nil
}

func checkWindow(window time.Duration) error {
	if window <= 0 {
		return errors.New("it must be a time above 0, such as 1h")
	}
	return nil
}
