package adapter

import (
	"cmp"

	"github.com/postbag/postbag/adapter/internal/configfile"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/schema"
)

// LoadConfig reads the file at path, then lets POSTBAG_* environment variables
// override it. The extension gives the format: .yaml, .yml, .toml, .json or
// .properties. An empty path means no file. Whatever neither source sets stays
// zero, which [Start] takes as the default.
//
// An unknown key, an unknown POSTBAG_* variable or a bad value gives an error that
// names the source, the key and the cause. Every error matches jms.ErrInvalidArgument.
//
// Files are UTF-8, or UTF-16 with a byte-order mark. Letter case does not matter in extensions, keys, switches, modes
// and size units. Hitachi's names, such as RMMaxDeliveryNum, work in every format. Two spellings of one setting with
// different values are an error, as is a data that starts with ~/ or $NAME. A name is text as written, so YAML's 007
// stays 007.
//
// A variable is POSTBAG_ and a key in upper case, with _ for a dot, as in POSTBAG_LINK_SECRET or POSTBAG_HA_DSN_FILE.
// A secret's ${NAME} must be its whole value. $NAME is refused, so a secret that looks like that must come from a file.
//
// A .properties file numbers its queues, policies, targets, users and peers, and puts commas between the items of other
// lists. Values take no quotes, a comment needs its own line, and a backslash is written \\. A list of destinations
// written as [a, b] or a;b is refused, so a name that has a ; needs another format.
func LoadConfig(path string) (Config, error) {
	file, err := configfile.Load(path, valueParsers)
	if err != nil {
		return Config{}, fault.New(fault.InvalidArgument, "%w", err)
	}
	c := configOf(file)
	if err := checkDistinctQueues(c.Queues); err != nil {
		return Config{}, fault.New(fault.InvalidArgument, "%w", configfile.FileError(path, inSetting("queues", err)))
	}
	return c, nil
}

// configOf turns a file's values, where 0 means no limit, into a Config's, where it means the default.
func configOf(f schema.File) Config {
	c := Config{
		Name:              f.Name,
		DataDir:           f.Data,
		Listen:            f.Listen,
		HTTP:              f.HTTP,
		HTTPHosts:         f.HTTPHosts,
		OpenWire:          f.OpenWire,
		Stomp:             f.Stomp,
		StompWebSocket:    f.StompWebSocket,
		StompOrigins:      f.StompOrigins,
		AllowAnonymous:    f.AllowAnonymous,
		NonPersistent:     isSetTo(f.Persistent, false),
		Sync:              SyncMode(f.Sync),
		NoAutoCreate:      isSetTo(f.AutoCreate, false),
		NoDMQ:             isSetTo(f.DeadMessageQueue, ""),
		MaxDeliveryNum:    limitOf(f.MaxDeliveryNum),
		AutoDeleteMessage: isSetTo(f.AutoDeleteMessage, true),
		MaxMemory:         int64(limitOf(f.MaxMemory)),
		IdempotencyWindow: limitOf(f.IdempotencyWindow),
		Link:              LinkConfig{Listen: f.Link.Listen, Secret: f.Link.Secret},
		Network:           NetworkConfig(f.Network),
		HA:                haConfigOf(f.HA),
		TLS:               TLSConfig(f.TLS),
	}
	if f.DeadMessageQueue != nil {
		c.DeadMessageQueue = *f.DeadMessageQueue
	}
	for _, q := range f.Queues {
		c.Queues = append(c.Queues, queueConfigOf(q))
	}
	for _, p := range f.Policies {
		c.Policies = append(c.Policies, policyConfigOf(p))
	}
	for _, peer := range f.Link.Peers {
		c.Link.Peers = append(c.Link.Peers, PeerConfig(peer))
	}
	for _, u := range f.Users {
		c.Users = append(c.Users, UserConfig{
			Name: u.Name, Password: u.Password, Send: u.Send, Receive: u.Receive,
			Admin: u.Admin.All, AdminOf: u.Admin.Of, Monitor: u.Monitor,
		})
	}
	return c
}

func queueConfigOf(q schema.Queue) QueueConfig {
	t := q.Transfer
	return QueueConfig{
		Name: q.Name, MaxMessages: limitOf(q.MaxMessages), MaxBytes: int64(limitOf(q.MaxBytes)), TTL: limitOf(q.TTL),
		MaxDeliveryNum: limitOf(q.MaxDeliveryNum), Mode: QueueMode(q.Mode),
		Transfer: TransferConfig{
			Peer: t.Peer, Queue: t.Queue, QoS: QoS(t.QoS), Lifetime: t.Lifetime,
			ResendInterval: t.ResendInterval, ResendCount: t.ResendCount, LongResendInterval: t.LongResendInterval,
		},
	}
}

func policyConfigOf(p schema.Policy) PolicyConfig {
	c := PolicyConfig{
		Match: p.Match, MaxMessages: limitOf(p.MaxMessages), MaxBytes: int64(limitOf(p.MaxBytes)), TTL: limitOf(p.TTL),
		MaxDeliveryNum: limitOf(p.MaxDeliveryNum), Mode: QueueMode(p.Mode),
		WhenFull: WhenFull(p.WhenFull), Expired: ExpiredAction(p.Expired), DeleteWhenIdle: limitOf(p.DeleteWhenIdle),
		NoLimitDurable: isSetTo(p.LimitDurable, false), Exclusive: isSetTo(p.Exclusive, true), NoExclusive: isSetTo(p.Exclusive, false),
	}
	for _, f := range p.Forward {
		c.Forward = append(c.Forward, ForwardConfig(f))
	}
	return c
}

func haConfigOf(h schema.HA) HAConfig {
	return HAConfig{
		Mode: HAMode(h.Mode), Node: h.Node, DSN: h.DSN, Lease: h.Lease,
		Listen: h.Listen, Nodes: h.Nodes, Secret: h.Secret,
		URL: h.URL, Credentials: h.Credentials, Replicas: h.Replicas,
	}
}

func isSetTo[T comparable](setting *T, value T) bool { return setting != nil && *setting == value }

func limitOf[T ~int | ~int64](setting *T) T {
	if setting == nil {
		return 0
	}
	return cmp.Or(*setting, Unlimited)
}
