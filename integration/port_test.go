package integration

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// resetAfter writes to the clients' port, and returns why the broker ends the transport.
func (r *rig) resetAfter(sent string) error {
	socket := must(net.Dial("tcp", strings.TrimPrefix(r.url, "nats://")))(r)
	defer socket.Close()
	reader := bufio.NewReader(socket)
	must(reader.ReadString('\n'))(r)
	must(io.WriteString(socket, sent))(r)
	for {
		err := wire.ReadFrame(reader, func(frame wire.Frame) error {
			if frame.Reset != nil {
				return frame.Reset
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

func TestADirectClientIsToldWhatIsWrongAndHarmsNobody(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	login := string(wire.Login{User: "shop", Password: passwordOf("shop")}.Line())
	for sent, want := range map[string]error{
		string(wire.Login{User: "shop", Password: "hunter2"}.Line()): jms.ErrSecurity,
		// In this process, a client without a name is an admin.
		string(wire.Login{}.Line()):                                       jms.ErrSecurity,
		wire.LoginPrefix + `{"pass":hunter2}` + "\r\n":                    jms.ErrInvalidArgument,
		wire.LoginPrefix + `{"pass":"hunter2` + strings.Repeat(" ", 5000): jms.ErrInvalidArgument,
		login + "\xff\xff\xff\xff":                                        jms.ErrLimitExceeded,
		login + "\x00\x00\x00\x01\x00":                                    jms.ErrInvalidArgument,
		login:                                                             jms.ErrUnavailable, // and then silent
	} {
		if err := r.resetAfter(sent); !errors.Is(err, want) {
			t.Errorf("after %.80q: got %v, want %v", sent, err, want)
		}
	}
	r.send(invoices, "still here")
	equal(t, "invoices", r.drain(invoices), []string{"still here"})
	r.stop()
	if strings.Contains(r.log.String(), "hunter2") {
		t.Error("the password is in the log")
	}
}

func TestAClientThatSpeaksNATSIsLoggedByItsOwnAddress(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	socket := r.dial(strings.TrimPrefix(r.url, "nats://"))
	must(io.WriteString(socket, `CONNECT {"user":"shop","pass":"wrong"}`+"\r\nPING\r\n"))(t)
	if answer := string(must(io.ReadAll(socket))(t)); !strings.Contains(answer, "Authorization Violation") {
		t.Errorf("the answer is %q", answer)
	}
	r.awaitLog("from=" + socket.LocalAddr().String())
}
