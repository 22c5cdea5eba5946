package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

const defaultPriority = 4

type sendOptions struct {
	file                      string
	forceBytes, nonPersistent bool
	topic                     bool
	priority                  int
	ttl, delay                time.Duration
	// headers has no body: it collects what the flags say about the message.
	headers jms.Message
	body    []byte
}

type receiptObject struct {
	ID        string    `json:"id"`
	Timestamp time.Time `json:"timestamp"`
}

func newSendCommand() *cobra.Command {
	o := sendOptions{priority: defaultPriority}
	cmd := &cobra.Command{
		Use:   "send QUEUE [TEXT]",
		Short: "Send one message and print its ID",
		Long: `Send one message and print its ID. The body is TEXT, --file or standard input.
Valid UTF-8 is sent as text, exactly as given, and anything else as bytes.
A property's TYPE is ` + propertyTypes + `. A name with a colon needs its type.
Put -- before a TEXT that starts with a dash. A missing queue is created, unless auto_create is off.`,
		Example: `  postbag send orders 'two coffees' --property region=EU --property total:int=7
  postbag send scans --file page.png --ttl 1h`,
		Args:    cobra.MatchAll(argumentCount(1, 2), o.checkOneBody),
		PreRunE: o.readBody,
	}
	flags := cmd.Flags()
	parsedFlag(cmd, &o.file, "file", parseNonEmpty, "read the body from `FILE`; - is standard input")
	flags.BoolVar(&o.topic, "topic", false, "publish to the topic of that name instead")
	flags.BoolVar(&o.forceBytes, "bytes", false, "send bytes even if the body is valid UTF-8")
	parsedFlag(cmd, &o.priority, "priority", parseIntBetween(0, message.MaxPriority), "priority `N`, from 0 to 9; higher goes first (default 4)")
	parsedFlag(cmd, &o.ttl, "ttl", parseDuration, "expire after `DURATION` (default never)")
	parsedFlag(cmd, &o.delay, "delay", parseDuration, "deliver only after `DURATION`")
	flags.BoolVar(&o.nonPersistent, "non-persistent", false, "keep the message in the broker's memory only")
	flags.StringVar(&o.headers.CorrelationID, "correlation-id", "", "the correlation `ID`")
	flags.StringVar(&o.headers.Type, "type", "", "the application's `NAME` for this type of message")
	parsedFlag(cmd, &o.headers.ReplyTo, "reply-to", parseDestination, "the `QUEUE` for replies")
	flags.Func("property", "set a property, as `NAME[:TYPE]=VALUE`; repeatable", func(assignment string) error {
		return setProperty(&o.headers, assignment)
	})
	return clientCommand(cmd, o.send)
}

func (o *sendOptions) checkOneBody(_ *cobra.Command, args []string) error {
	if len(args) == 2 && o.file != "" {
		return errors.New("give the body as TEXT or with --file, not both")
	}
	return nil
}

func (o *sendOptions) readBody(cmd *cobra.Command, args []string) (err error) {
	if len(args) == 2 {
		o.body = []byte(args[1])
		return nil
	}
	source := cmd.InOrStdin()
	if o.file != "" && o.file != "-" {
		file, err := os.Open(o.file)
		if err != nil {
			return fmt.Errorf("read the body: %w", err)
		}
		defer file.Close()
		source = file
	}
	if isTerminal(source) {
		cmd.PrintErrln("Type the body, then Ctrl-D.")
	}
	o.body, err = io.ReadAll(io.LimitReader(source, message.MaxBody+1))
	if err != nil {
		return fmt.Errorf("read the body: %w", err)
	}
	if len(o.body) > message.MaxBody {
		return fmt.Errorf("the body is larger than the limit of %s (%d bytes)", humanize.IBytes(message.MaxBody), message.MaxBody)
	}
	return nil
}

func (o *sendOptions) send(ctx context.Context, conn *connection, out *console, args []string) error {
	m, err := o.message()
	if err != nil {
		return err
	}
	var to jms.Destination = jms.Queue(args[0])
	if o.topic {
		to = jms.Topic(args[0])
	}
	var receipt jms.Receipt
	err = conn.request(ctx, func(ctx context.Context) (err error) {
		receipt, err = o.producer(conn.session).Send(ctx, to, m)
		return err
	})
	switch {
	case errors.Is(err, jms.ErrOutcomeUnknown):
		return fmt.Errorf("%w; look for message %s before sending again", err, receipt.MessageID)
	case err != nil:
		return err
	}
	if err := out.printResult(receiptObject{receipt.MessageID, receipt.Timestamp.UTC()}, "%s", receipt.MessageID); err != nil {
		return fmt.Errorf("message %s was sent, but its ID was not printed: %w", receipt.MessageID, err)
	}
	return nil
}

func (o *sendOptions) message() (m *jms.Message, err error) {
	if o.forceBytes || !utf8.Valid(o.body) {
		m = jms.NewBytesMessage(o.body)
	} else {
		m = jms.NewTextMessage(string(o.body))
	}
	m.CorrelationID = o.headers.CorrelationID
	m.Type = o.headers.Type
	m.ReplyTo = o.headers.ReplyTo
	for name, value := range o.headers.Properties() {
		if err := m.SetProperty(name, value); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (o *sendOptions) producer(session *jms.Session) *jms.Producer {
	producer := session.CreateProducer().WithPriority(o.priority).WithTimeToLive(o.ttl).WithDeliveryDelay(o.delay)
	if o.nonPersistent {
		return producer.WithDeliveryMode(jms.NonPersistent)
	}
	return producer
}
