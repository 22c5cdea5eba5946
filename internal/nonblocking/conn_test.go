package nonblocking

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
)

// eachPair runs a test on a socket, and on a pipe, which takes nothing at once.
func eachPair(t *testing.T, test func(t *testing.T, writer, reader net.Conn)) {
	run := func(name string, writer, reader net.Conn) {
		defer writer.Close()
		defer reader.Close()
		t.Run(name, func(t *testing.T) { test(t, writer, reader) })
	}
	writer, reader := net.Pipe()
	run("pipe", writer, reader)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	writer, err = net.Dial("tcp", listener.Addr().String())
	if err == nil {
		reader, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	run("socket", writer, reader)
}

func TestWritesNeverWaitAndArriveInOrder(t *testing.T) {
	want := make([]byte, 24<<20) // more than a socket's buffers
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	eachPair(t, func(t *testing.T, writer, reader net.Conn) {
		c := New(writer, len(want))
		write := func(data []byte) {
			var reused []byte
			for part := range slices.Chunk(data, 70_001) {
				reused = append(reused[:0], part...)
				if n, err := c.Write(reused); n != len(part) || err != nil {
					t.Errorf("it wrote %d of %d bytes: %v", n, len(part), err)
				}
			}
		}
		write(want[:16<<20])
		go func() {
			write(want[16<<20:])
			c.Drain()
			c.Close()
		}()
		if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d of %d bytes arrived, or in another order: %v", len(got), len(want), err)
		}
	})
}

func TestABacklogPastTheLimitEndsTheConnection(t *testing.T) {
	eachPair(t, func(t *testing.T, writer, _ net.Conn) {
		c := New(writer, 1<<20)
		chunk := make([]byte, 64<<10)
		var err error
		for written := 0; err == nil && written < 64<<20; written += len(chunk) {
			_, err = c.Write(chunk)
		}
		if !errors.Is(err, ErrBacklog) {
			t.Fatalf("the writes ended with %v", err)
		}
		if _, err := c.Read(chunk); err == nil {
			t.Error("it can still be read")
		}
	})
}
