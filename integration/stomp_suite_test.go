//go:build java

package integration

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

// TestStompLibraries runs one suite with each library on Postbag, and with those of a plain socket on ActiveMQ too.
func TestStompLibraries(t *testing.T) {
	j, nodePath := compileJava(t), installNodeModules(t)
	run := func(t *testing.T, site stompSite) {
		for _, name := range slices.Sorted(maps.Keys(stompCases)) {
			t.Run(site.library.name+"_"+name, func(t *testing.T) {
				site.T = t
				stompCases[name](&site)
			})
		}
	}
	t.Run("ActiveMQ", func(t *testing.T) {
		t.Parallel()
		broker := j.activeMQ(t)
		for _, library := range stompLibraries {
			if !library.webSocket {
				run(t, stompSite{library: library, address: broker.stompAddress, crash: broker.crash})
			}
		}
	})
	t.Run("Postbag", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, ownProcess, withStomp(likeActiveMQ(t)))
		for _, library := range stompLibraries {
			site := stompSite{library: library, address: r.config.Stomp, nodePath: nodePath, isPostbag: true, crash: r.crash}
			if library.webSocket {
				site.address = r.config.StompWebSocket
			}
			run(t, site)
		}
	})
	for _, worker := range [][]string{{"/usr/bin/python3", "worker.py"}, {"node", "worker.js"}} {
		t.Run(worker[1], func(t *testing.T) { checkStompWorker(t, worker[0], "../examples/stomp/"+worker[1], nodePath) })
	}
}

// checkStompWorker kills the broker and the worker in the middle of a backlog.
func checkStompWorker(t *testing.T, interpreter, path, nodePath string) {
	if !bytes.Contains(must(os.ReadFile("../docs/stomp.md"))(t), must(os.ReadFile(path))(t)) {
		t.Errorf("docs/stomp.md does not have %s as it is", path)
	}
	r := newRig(t, ownProcess, withStomp(withUsers(t, adapter.Config{})))
	start := func() *process {
		cmd := exec.Command(interpreter, path)
		cmd.Env = append(os.Environ(), nodePath, "STOMP_ADDRESS="+r.config.Stomp, "STOMP_URL=ws://"+r.config.StompWebSocket, "STOMP_USER="+root, "STOMP_PASSWORD="+passwordOf(root))
		return startProcess(t, &r.log, cmd)
	}
	var want []string
	work := func(interrupt func()) {
		var texts []string
		for range 100 {
			texts, want = append(texts, fmt.Sprint(len(want))), append(want, fmt.Sprint("invoice for ", len(want)))
		}
		r.fill(orders, texts)
		eventually(t, "the worker is at work", func() bool { return r.info(orders).Depth < len(texts) })
		interrupt()
		r.awaitDepth(orders, 0)
	}
	worker := start()
	work(r.crash)
	work(func() {
		worker.kill()
		start()
	})
	equal(t, "the invoices", r.drain(invoices), want)
}

var stompCases = map[string]func(*stompSite){
	"Headers": func(s *stompSite) {
		c, queue := s.connect(), s.named("queue")
		sent := []string{
			"priority", "7", "correlation-id", "c", "type", "t", "reply-to", "/topic/answers", "expires", fmt.Sprint(time.Now().Add(time.Hour).UnixMilli()),
			"JMSXGroupID", "g", "own-header", "a:b\nc 日本語", "content-type", "text/plain",
		}
		c.send(queue, "本文", sent...)
		m := c.subscribe(queue, "auto").receive("本文")
		delete(m.Headers, "JMSXGroupID") // ActiveMQ keeps it, and does not pass it on
		want := pairs(append(sent, "destination", queue, "persistent", "true", "subscription", "s", "JMSXGroupID", "", "content-length", "", "redelivered", "")...)
		for name, value := range want {
			equal(s, name, m.Headers[name], value)
		}
	},
	"Bytes": func(s *stompSite) {
		c, queue, body := s.connect(), s.named("queue"), bytes.Repeat([]byte{0, 0xff, '\n', '\r'}, 10_000)
		c.call(libraryFrame{Command: "SEND", Headers: pairs("destination", queue), Body: body, Bytes: true})
		equal(s, "the length", c.subscribe(queue, "auto").receive(string(body)).Headers["content-length"], "40000")
	},
	"Versions": func(s *stompSite) {
		for _, version := range []string{"1.0", "1.1"} {
			c, queue := s.connect("accept-version", version), s.named("queue")
			c.send(queue, "first")
			c.settle("ACK", c.subscribe(queue, "client").receive("first"))
			c.disconnect()
		}
		s.expectLeft(s.named("queue"))
	},
	"Acknowledgements": func(s *stompSite) {
		for mode, left := range map[string][]string{"client": {"c"}, "client-individual": {"a", "c"}} {
			c, queue := s.connect(), s.named("queue")+mode
			for _, text := range []string{"a", "b", "c"} {
				c.send(queue, text)
			}
			c.settle("ACK", c.subscribe(queue, mode).receive("a", "b"))
			c.disconnect()
			s.expectLeft(queue, left...)
		}
	},
	"Prefetch": func(s *stompSite) {
		queue := s.named("queue")
		slow := s.connect().subscribe(queue, "client-individual", "activemq.prefetchSize", "1")
		slow.send(queue, "a")
		slow.receive("a")
		slow.send(queue, "b")
		slow.send(queue, "c")
		s.connect().subscribe(queue, "auto").receive("b", "c")
	},
	"Nack": func(s *stompSite) {
		c, queue := s.connect(), s.named("queue")
		c.send(queue, "bad", "case", s.Name())
		c.settle("NACK", c.subscribe(queue, "client-individual").receive("bad"))
		if s.isPostbag { // a listed difference
			equal(s, "the flag", c.receive("bad").Headers["redelivered"], "true")
			return
		}
		s.connect().subscribe("/queue/ActiveMQ.DLQ", "auto", "selector", "case = '"+s.Name()+"'").receive("bad")
	},
	"Transactions": func(s *stompSite) {
		c, in, out := s.connect(), s.named("queue"), s.named("queue")+".out"
		c.send(in, "order")
		order := c.subscribe(in, "client-individual").receive("order")
		for _, end := range []string{"ABORT", "COMMIT"} {
			c.transact("BEGIN")
			c.send(out, end, "transaction", "t")
			c.settle("ACK", order, "transaction", "t")
			c.transact(end)
		}
		c.disconnect()
		s.expectLeft(in)
		s.expectLeft(out, "COMMIT")
	},
	"Selector": func(s *stompSite) {
		c, queue := s.connect(), s.named("queue")
		c.send(queue, "small", "total", "99", "region", "EU")
		c.send(queue, "large", "total", "1000", "region", "EU")
		c.subscribe(queue, "auto", "selector", "total > 100 AND region = 'EU'").receive("large")
	},
	"Browser": func(s *stompSite) {
		c, queue := s.connect(), s.named("queue")
		c.send(queue, "a")
		c.send(queue, "b")
		equal(s, "the end", c.subscribe(queue, "auto", "browser", "true").receive("a", "b", "").Headers["browser"], "end")
		s.expectLeft(queue, "a", "b")
	},
	"Exclusive": func(s *stompSite) {
		queue := s.named("queue")
		other, c := s.connect().subscribe(queue, "auto"), s.connect().subscribe(queue, "client", "activemq.exclusive", "true")
		for _, text := range []string{"a", "b", "c"} {
			other.send(queue, text)
		}
		c.settle("ACK", c.receive("a", "b"))
		c.disconnect()
		other.receive("c")
	},
	"Groups": func(s *stompSite) {
		queue := s.named("queue")
		owner := s.connect().subscribe(queue, "auto")
		owner.send(queue, "a", "JMSXGroupID", "g")
		owner.receive("a")
		other := s.connect().subscribe(queue, "auto")
		other.send(queue, "b", "JMSXGroupID", "g")
		other.send(queue, "c", "JMSXGroupID", "g")
		owner.receive("b", "c")
	},
	"Durable": func(s *stompSite) {
		topic, name := s.named("topic"), []string{"activemq.subscriptionName", "audit"}
		s.connect("client-id", s.Name()).subscribe(topic, "client", name...).disconnect()
		s.connect().send(topic, "meanwhile")
		c := s.connect("client-id", s.Name()).subscribe(topic, "client", name...)
		c.receive("meanwhile")
		c.call(libraryFrame{Command: "UNSUBSCRIBE", Headers: pairs("id", "s")})
		c.call(libraryFrame{Command: "UNSUBSCRIBE", Headers: pairs(append(name, "id", "s")...)})
		c.send(topic, "for nobody")
		c.subscribe(topic, "client", name...).send(topic, "afresh")
		c.receive("afresh")
	},
	"WildcardsCompositesAndVirtualTopics": func(s *stompSite) {
		name := strings.TrimPrefix(s.named("topic"), "/topic/")
		pattern, virtual := s.connect().subscribe("/topic/"+name+".*", "auto"), s.connect().subscribe("/queue/Consumer.a.VirtualTopic."+name, "auto")
		pattern.send("/queue/"+name+",/topic/"+name+".eu,/topic/VirtualTopic."+name, "to all")
		pattern.receive("to all")
		virtual.receive("to all")
		s.expectLeft("/queue/"+name, "to all")
	},
	"Temporaries": func(s *stompSite) {
		for _, own := range []string{"/temp-queue/answers", "/temp-topic/answers"} {
			queue := s.named("queue") + own[1:10]
			caller, responder := s.connect().subscribe(own, "auto"), s.connect().subscribe(queue, "auto")
			caller.send(queue, "question", "reply-to", own)
			responder.send(responder.receive("question").Headers["reply-to"], "answer")
			equal(s, "the destination", caller.receive("answer").Headers["destination"], own)
		}
	},
	"ExpiryAndSchedules": func(s *stompSite) {
		c, queue := s.connect(), s.named("queue")
		c.send(queue, "stale", "expires", "1000")
		c.send(queue, "repeated", "AMQ_SCHEDULED_DELAY", "100", "AMQ_SCHEDULED_PERIOD", "100", "AMQ_SCHEDULED_REPEAT", "1")
		c.subscribe(queue, "auto").receive("repeated", "repeated")
	},
	"Refusals": func(s *stompSite) {
		s.dial("passcode", "wrong").expect("ERROR")
		c := s.connect()
		c.tell(libraryFrame{Command: "SUBSCRIBE", Headers: pairs("destination", s.named("queue"), "id", "s", "ack", "auto", "selector", "a >", "receipt", "r")})
		equal(s, "the receipt's ID", c.expect("ERROR").Headers["receipt-id"], "r")
	},
	"KillOfAWorker": func(s *stompSite) {
		worker, queue := s.connect(), s.named("queue")
		worker.send(queue, "done")
		worker.send(queue, "in hand")
		worker.settle("ACK", worker.subscribe(queue, "client-individual").receive("done"))
		worker.receive("in hand")
		worker.process.kill()
		equal(s, "the flag", s.connect().subscribe(queue, "auto").receive("in hand").Headers["redelivered"], "true")
	},
	"KillOfTheBroker": func(s *stompSite) {
		c, queue := s.connect(), s.named("queue")
		c.send(queue, "done")
		c.send(queue, "in hand")
		c.call(libraryFrame{Command: "SEND", Headers: pairs("destination", queue), Body: []byte("by default")})
		c.settle("ACK", c.subscribe(queue, "client-individual").receive("done"))
		c.transact("BEGIN")
		c.send(queue, "uncommitted", "transaction", "t")
		s.crash()
		if s.isPostbag { // a listed difference
			s.expectLeft(queue, "in hand", "by default")
		} else {
			s.expectLeft(queue, "in hand")
		}
	},
}
