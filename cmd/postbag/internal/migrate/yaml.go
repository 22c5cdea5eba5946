package migrate

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/postbag/postbag/internal/display"
)

// configYAML has pointers where zero is a value of its own.
type configYAML struct {
	Name              string      `yaml:"name,omitempty"`
	Data              string      `yaml:"data,omitempty"`
	OpenWire          string      `yaml:"openwire,omitempty"`
	Persistent        *bool       `yaml:"persistent,omitempty"`
	Sync              string      `yaml:"sync,omitempty"`
	AutoCreate        *bool       `yaml:"auto_create,omitempty"`
	DeadMessageQueue  *string     `yaml:"dead_message_queue,omitempty"`
	MaxDeliveryNum    *int        `yaml:"max_delivery_num,omitempty"`
	MaxMemory         *byteSize   `yaml:"max_memory,omitempty"`
	AutoDeleteMessage *bool       `yaml:"auto_delete_message,omitempty"`
	Queues            []queueYAML `yaml:"queues,omitempty"`
	Link              linkYAML    `yaml:"link,omitempty"`
	Network           networkYAML `yaml:"network,omitempty"`
	HA                haYAML      `yaml:"ha,omitempty"`
	Users             []userYAML  `yaml:"users,omitempty"`
}

type queueYAML struct {
	Name           string        `yaml:"name"`
	MaxMessages    int           `yaml:"max_messages,omitempty"`
	MaxBytes       byteSize      `yaml:"max_bytes,omitempty"`
	TTL            time.Duration `yaml:"ttl,omitempty"`
	MaxDeliveryNum *int          `yaml:"max_delivery_num,omitempty"`
	Mode           string        `yaml:"mode,omitempty"`
	Transfer       transferYAML  `yaml:"transfer,omitempty"`
}

type transferYAML struct {
	Peer               string        `yaml:"peer"`
	Queue              string        `yaml:"queue"`
	QoS                string        `yaml:"qos"`
	Lifetime           time.Duration `yaml:"lifetime,omitempty"`
	ResendInterval     time.Duration `yaml:"resend_interval,omitempty"`
	ResendCount        int           `yaml:"resend_count,omitempty"`
	LongResendInterval time.Duration `yaml:"long_resend_interval,omitempty"`
}

type linkYAML struct {
	Listen string     `yaml:"listen"`
	Secret string     `yaml:"secret"`
	Peers  []peerYAML `yaml:"peers,omitempty"`
}

type peerYAML struct {
	Name    string `yaml:"name"`
	Address string `yaml:"address,omitempty"`
}

type networkYAML struct {
	Discovery []string `yaml:"discovery"`
	MaxHops   int      `yaml:"max_hops,omitempty"`
	Include   []string `yaml:"include,omitempty"`
	Exclude   []string `yaml:"exclude,omitempty"`
}

type haYAML struct {
	Mode  string        `yaml:"mode"`
	DSN   string        `yaml:"dsn,omitempty"`
	Lease time.Duration `yaml:"lease,omitempty"`
}

type userYAML struct {
	Name     string   `yaml:"name"`
	Password string   `yaml:"password"`
	Send     []string `yaml:"send,omitempty,flow"`
	Receive  []string `yaml:"receive,omitempty,flow"`
	Admin    []string `yaml:"admin,omitempty,flow"`
}

type byteSize int64

// String is exact, which a rounded "1.5 GiB" would not be.
func (b byteSize) String() string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if b == 0 || b%1024 != 0 {
			break
		}
		b, unit = b/1024, larger
	}
	return strconv.FormatInt(int64(b), 10) + unit
}

// MarshalText is for the YAML encoder.
func (b byteSize) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// encode puts what the user must know on top, where it stays in sight after the report has gone.
func (c configYAML) encode(gaps []gap, report Report) ([]byte, error) {
	var document yaml.Node
	if err := document.Encode(c); err != nil {
		return nil, err
	}
	for _, g := range gaps {
		g.fill(&document)
	}
	var text bytes.Buffer
	text.WriteString("# Written by postbag import config.\n")
	writeComments(&text, "You must act:", report.MustAct)
	writeComments(&text, "Harmless:", report.Notes)
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

func writeComments(text *bytes.Buffer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(text, "#\n# %s\n", title)
	}
	for _, item := range items {
		// A comment has no escapes, and YAML forbids some characters even there.
		fmt.Fprintln(text, "# -", strings.Map(keepGraphic, display.Escape(item)))
	}
}

func keepGraphic(r rune) rune {
	if unicode.IsGraphic(r) && r != unicode.ReplacementChar {
		return r
	}
	return '?'
}
