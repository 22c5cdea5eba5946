package wire

import (
	"encoding/json"
	"reflect"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// Request is what a client asks of the broker. Requests are handled in order,
// and a reply is sent only once all that came before it is stored, or is Waiting.
type Request struct {
	// ID rises over the life of a connection, and a retry keeps it.
	// Zero asks for no reply.
	ID uint64
	// Floor says that the client will retry no request with a lower ID.
	Floor   uint64
	Command Command
}

// Command is the content of a Request: a pointer to a type in commands.
type Command interface{ code(*codec.Coder) }

// commands lists every command. Its position is its number on the wire, so
// the list only grows at the end.
var commands = []Command{
	(*Hello)(nil), (*Bye)(nil), (*Ping)(nil),
	(*Commit)(nil), (*CheckSend)(nil), (*Ack)(nil), (*LateAck)(nil), (*Fail)(nil), (*Claim)(nil),
	(*OpenConsumer)(nil), (*Flow)(nil), (*Probe)(nil), (*Release)(nil), (*Browse)(nil),
	(*CreateQueue)(nil), (*ListQueues)(nil), (*StopQueue)(nil), (*PurgeQueue)(nil), (*DeleteQueue)(nil),
	(*Reregister)(nil), (*DeleteDead)(nil), (*Unsubscribe)(nil), (*Temporary)(nil),
	(*TransferStatus)(nil), (*StopTransfer)(nil), (*SkipTransfer)(nil), (*AbandonTransfer)(nil), (*ForgetBroker)(nil), (*Backup)(nil),
	(*UpdateSubscription)(nil), (*FindAbsent)(nil), (*Withdraw)(nil), (*Stalled)(nil), (*ListSchedules)(nil), (*CancelSchedule)(nil),
	(*Cancel)(nil), (*RollBackCancels)(nil),
	(*UpdateQueue)(nil),
	(*ListConnections)(nil), (*CloseConnection)(nil), (*ListConsumers)(nil), (*ChangeMessages)(nil), (*CountDead)(nil),
	(*CreateSubscription)(nil), (*PurgeSubscription)(nil), (*DeleteSubscription)(nil),
	(*ListBranches)(nil), (*SettleBranch)(nil),
}

var commandNumbers = func() map[reflect.Type]uint64 {
	numbers := map[reflect.Type]uint64{}
	for number, command := range commands {
		numbers[reflect.TypeOf(command)] = uint64(number)
	}
	return numbers
}()

func (r *Request) encode(c *codec.Coder) {
	number := commandNumbers[reflect.TypeOf(r.Command)]
	r.codeHeader(c, &number)
	r.Command.code(c)
}

func (r *Request) codeHeader(c *codec.Coder, number *uint64) {
	codec.Uint(c, &r.ID)
	codec.Uint(c, &r.Floor)
	codec.Uint(c, number)
}

// DecodeRequest reads a request. Bytes after its last field are ignored, which
// leaves room for later versions. A malformed request still has its ID, if
// that much could be read.
func DecodeRequest(packet []byte) (Request, error) {
	var r Request
	var number uint64
	c := codec.Reader(packet)
	r.codeHeader(c, &number)
	if number >= uint64(len(commands)) {
		c.Fail("command %d is not known to this broker", number)
	} else {
		r.Command = reflect.New(reflect.TypeOf(commands[number]).Elem()).Interface().(Command)
		r.Command.code(c)
	}
	if err := c.Err(); err != nil {
		return Request{ID: r.ID}, fault.New(fault.InvalidArgument, "malformed request: %w", err)
	}
	return r, nil
}

// goesOn is false at the end of a request from an earlier version, which lacks the later fields.
func goesOn(c *codec.Coder) bool { return !c.Reading() || c.More() }

// maxJSON bounds a JSON command; the largest holds a selector, escaped.
const maxJSON = 1 << 20

// codeJSON serves the commands that are too rare for their speed to matter.
func codeJSON[T any](c *codec.Coder, v *T) {
	var data []byte
	if !c.Reading() {
		data = Result(v)
	}
	c.Bytes(&data)
	if !c.Reading() || c.Err() != nil {
		return
	}
	if len(data) > maxJSON {
		c.Fail("a command of %d bytes is past the limit of %d", len(data), maxJSON)
	} else if err := json.Unmarshal(data, v); err != nil {
		c.Fail("%w", err)
	}
}

// Result encodes one of this package's results for a Reply.
func Result[T any](v T) []byte {
	data, _ := json.Marshal(v) // plain structs always encode
	return data
}
