package bridge

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// DecodedPacket is a packet with the work done on it that needs no step.
type DecodedPacket struct {
	packet network.Packet
	// selector is a demand's.
	selector *core.Selector
	// messages are a batch's.
	messages []decodedMessage
}

type decodedMessage struct {
	message core.Message
	history queue.History
	// fault is why it can never be accepted, or nil.
	fault error
}

// DecodePacket reads one of the network's packets.
func DecodePacket(data []byte) (*DecodedPacket, error) {
	packet, err := network.Decode(data)
	if err != nil {
		return nil, err
	}
	decoded := &DecodedPacket{packet: packet}
	if batch := packet.LabelledBatch; batch != nil {
		decoded.messages = make([]decodedMessage, len(batch.Messages))
		for i := range batch.Messages {
			decoded.messages[i] = decodeMessage(batch.Messages[i], batch.Labels[i])
		}
	}
	if demand := packet.Demand; demand != nil && demand.Terms != nil {
		decoded.selector, err = core.CompileSelector(demand.Terms.Selector)
		if err != nil {
			return nil, fmt.Errorf("a consumer's selector at broker %q: %w", demand.Terms.Origin, err)
		}
	}
	return decoded, nil
}

func decodeMessage(sent transfer.Message, label network.Label) (d decodedMessage) {
	// A copy, or one small message would keep its whole packet in memory.
	data := bytes.Clone(sent.Envelope)
	d.message = core.Message{Data: &data, Expires: max(sent.Expires, 0), Age: max(label.Age, 0)}
	d.message.Envelope, d.fault = peers.DecodeEnvelope(data)
	if d.fault != nil || len(label.History) == 0 {
		return d
	}
	d.history, d.fault = core.DecodeHistory(label.History)
	d.history.Due = 0
	d.history.Rejected = false
	d.history.Transit = nil
	return d
}

// Receive acts on a neighbour's packet, whose clock is behind this broker's by skew. After an error, the link must end.
func (n *Network) Receive(s *core.Step, l *peers.Link, decoded *DecodedPacket, skew int64) error {
	n.dirty = true
	switch p, br := decoded.packet, n.bridges[l.Peer.Name]; {
	case p.Join != nil:
		return n.join(s, l, *p.Join)
	case br == nil || br.link != l:
	case p.Advert != nil:
		return n.receiveAdvert(s, br, p.Advert)
	case p.Demand != nil:
		return br.receiveDemand(s, p.Demand, decoded.selector)
	case p.LabelledBatch != nil:
		br.receiveBatch(s, p.LabelledBatch, decoded.messages, skew)
	case p.Report != nil:
		br.receiveReport(s, p.Report)
	}
	return nil
}

func (n *Network) receiveAdvert(s *core.Step, from *bridge, advert *network.Advert) error {
	isNews, err := n.topology().Hear(advert, s.Uptime)
	if isNews {
		n.flood(s, advert, from)
	}
	return err
}

// incoming is the verdicts on one of a neighbour's channels. It has a new one each time that its store is new.
type incoming struct {
	Channel   uint64 `json:"channel"`
	Memory    []byte `json:"memory"`
	sequencer transfer.Sequencer[struct{}]
}

func (br *bridge) incomingOf(id uint64) *incoming {
	const remembered = 4
	if at := slices.IndexFunc(br.incoming, func(in *incoming) bool { return in.Channel == id }); at >= 0 {
		return br.incoming[at]
	}
	added := &incoming{Channel: id}
	br.incoming = append(br.incoming[max(len(br.incoming)-remembered+1, 0):], added)
	return added
}

// receiveBatch gives a batch's verdicts, in the step in which its messages arrive.
func (br *bridge) receiveBatch(s *core.Step, batch *network.LabelledBatch, messages []decodedMessage, skew int64) {
	for i, label := range batch.Labels {
		switch m := &messages[i]; {
		case m.fault != nil:
		case label.To == "":
			m.message.EndDelay(s)
		default:
			m.message.AllowForSkew(s, skew)
		}
		if r := br.requests[label.Demand]; r != nil {
			r.received++ // whatever its verdict, it has used up credit
			r.demand.markDirty()
		}
	}
	in := br.incomingOf(batch.Channel)
	report := in.sequencer.Receive(batch.Batch, s.Wall, skew, &arrival{step: s, bridge: br, labels: batch.Labels, messages: messages})
	if verdicts := in.sequencer.Encode(); !bytes.Equal(verdicts, in.Memory) {
		in.Memory = verdicts
		br.save(s)
	}
	br.link.SendReport(s, network.Packet{Report: report}.Encode())
}

// arrival is the broker as the sequencer sees it during one batch.
type arrival struct {
	step     *core.Step
	bridge   *bridge
	labels   []network.Label
	messages []decodedMessage
	// targets are those of the message that was last admitted.
	targets []core.Target
}

// Admit has nothing wait for room, which would hold up every destination. The
// message is refused, and so stays in the neighbour's queue.
func (a *arrival) Admit(i int, _ bool) (never, notNow error) {
	switch m := &a.messages[i]; {
	case a.bridge.link.Peer.Stops.Receive:
		return nil, peers.ErrReceiveStopped
	case m.fault != nil:
		return m.fault, nil
	case a.labels[i].To == "":
		return a.admitToQueue(&m.message), nil
	default:
		return a.admitAddressed(a.labels[i].To, &m.message), nil
	}
}

// admitToQueue creates the queue even without auto_create: a consumer further on has asked for it.
func (a *arrival) admitToQueue(m *core.Message) error {
	n, to := a.bridge.network, m.Envelope.Destination
	q := n.core.Catalog.NamedOrPlannedForNetwork(to.Name)
	if to.Topic || !n.mayForward(to.Name) || q.Def.SendStopped {
		return fmt.Errorf("%s takes no messages here", to)
	}
	a.targets = append(a.targets[:0], core.Target{Queue: q, Message: m})
	return n.core.Sending.Admit(a.targets)
}

func (a *arrival) admitAddressed(broker string, m *core.Message) error {
	n, to := a.bridge.network, m.Envelope.Destination
	sending := n.core.Sending
	isReply := message.IsTemporary(to.Name) && !to.Topic
	if !n.options.Filter.Allows(to) || to.IsPattern() || (!to.Topic && !isReply) {
		return fmt.Errorf("%s is not forwarded here", to)
	}
	if err := sending.CheckSize(m); err != nil {
		return err
	}
	a.targets = n.appendAddressed(a.targets[:0], broker, m)
	err := sending.Admit(a.targets)
	// An owner that does not read its replies must not hold up everybody else's, nor a message that can never fit.
	neverFits := errors.Is(err, fault.Full) && errors.Is(err, fault.LimitExceeded)
	if err != nil && !neverFits && (!isReply || broker != n.self()) {
		return fmt.Errorf("%s%w", network.NoRoom, err)
	}
	return err
}

func (a *arrival) Deliver(i int) {
	c, m := a.bridge.network.core, a.messages[i]
	a.bridge.received++
	if a.labels[i].To != "" {
		for _, t := range a.targets {
			c.Sending.Place(a.step, t)
		}
		return
	}
	it := c.Sending.Place(a.step, a.targets[0])
	if m.history.Deliveries > 0 {
		c.Catalog.Named(m.message.Envelope.Destination.Name).RecordDeliveries(a.step, it, m.history)
	}
}

// Hold and Broken are for a transfer in order, which a bridge is not: its link keeps the order.
func (*arrival) Hold(int, int64) struct{} { return struct{}{} }
func (*arrival) Broken(struct{}, string)  {}
