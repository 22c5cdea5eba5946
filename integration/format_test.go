package integration

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// A released format's files are never written again: a new format gets new ones beside them, from make fixtures.
var formatToWrite = flag.String("format.write", "", "write a data directory to NAME.zip, its backup to NAME.backup and a database to NAME.sql, in testdata")

const century = 100 * 365 * 24 * time.Hour

var (
	storedProperties = map[string]any{"b": true, "i8": int8(-1), "i16": int16(2), "i32": int32(3), "i64": int64(4), "i": 5, "f": float32(0.5), "d": 0.1, "s": "注文"}
	storedValues     = []any{nil, "a", []byte{0}, uint16('c'), int64(1)}
)

func tokyoConfig() adapter.Config {
	return adapter.Config{Name: "tokyo", Queues: []adapter.QueueConfig{transferQueue(toOsaka, "osaka", orders)}, Link: adapter.LinkConfig{
		Listen: "127.0.0.1:0", Secret: linkSecret, Peers: []adapter.PeerConfig{{Name: "osaka"}},
	}}
}

// fillFormat leaves some of each thing in the streams, and some only in the journal. It then kills the broker.
func fillFormat(r *rig) {
	t := r.TB
	r.addFormat2(checkpointed)
	ok(t, r.command(&wire.CreateQueue{Name: "limited", Settings: wire.QueueSettings{MaxMessages: 7, MaxDeliveryNum: 2, TTL: century, Serial: true}}))
	for _, m := range []*jms.Message{
		jms.NewTextMessage("注文"), jms.NewBytesMessage([]byte{0, 255}), jms.NewMapMessage(storedProperties), jms.NewStreamMessage(storedValues...), {},
	} {
		m.CorrelationID, m.Type, m.ReplyTo = "c", "t", news
		for key, value := range storedProperties {
			ok(t, m.SetProperty(key, value))
		}
		r.post(r.producer().WithTimeToLive(century), jms.Queue("kinds"), m)
	}
	r.send(orders, "settled", "failed once", "plain")
	r.sendWith(r.producer().WithDeliveryDelay(century), orders, "delayed")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.expect(consumer, 1, "settled")
	ok(t, session.Commit(r.ctx))
	r.failTimes(session, consumer, "failed once", 1, 1)
	ok(t, consumer.Close())
	r.send(jms.Queue("limited"), "poison")
	r.failTimes(session, must(session.CreateConsumer(r.ctx, jms.Queue("limited")))(t), "poison", 1, 2)
	eventually(t, "the poison is dead", func() bool { return len(r.dead(dmq.Filter{Cause: dmq.MaxDeliveries})) == 1 })
	ok(t, session.Close())
	ok(t, r.subscribe(r.operator(), "urgent", jms.WithSelector("JMSPriority > 4")).Close())
	r.sendWith(r.producer().WithPriority(9), news, "before the checkpoint")
	r.send(toOsaka, "before the checkpoint")
	r.awaitCheckpoint()
	r.restart()

	r.addFormat2(journaled)
	r.sendWith(r.producer().WithPriority(9), orders, "urgent")
	r.sendWith(r.producer().WithPriority(9), news, "in the journal")
	r.send(toOsaka, "in the journal")
	ok(t, r.command(&wire.StopQueue{Name: "limited", Send: true, Stopped: true}))
	r.killUnderTwoSelectors()
}

// awaitCheckpoint returns once a checkpoint has all that was sent so far. A database has no checkpoints.
func (r *rig) awaitCheckpoint() {
	if r.config.HA.Mode == adapter.Database {
		return
	}
	const marker = "up to here"
	r.send(jms.Queue("marker"), marker)
	streams := filepath.Join(r.config.DataDir, "jetstream/STORE/streams")
	eventually(r, "a checkpoint has copied the last message", func() bool {
		files, _ := filepath.Glob(filepath.Join(streams, "POSTBAG_JOURNAL/msgs/*.blk")) // the pattern is valid
		return !slices.ContainsFunc(files, func(file string) bool {
			content, _ := os.ReadFile(file) // it may have been trimmed meanwhile
			return bytes.Contains(content, []byte(marker))
		})
	})
}

func writeFormat(t *testing.T, name string) {
	r := newRig(t, ownProcess, format2Config(t))
	fillFormat(r)
	ok(t, os.Remove(filepath.Join(r.config.DataDir, "ballast")))
	var directory bytes.Buffer
	archive := zip.NewWriter(&directory)
	ok(t, archive.AddFS(os.DirFS(r.config.DataDir)))
	ok(t, archive.Close())
	ok(t, os.WriteFile(name+".zip", directory.Bytes(), 0o600))
	r.start()
	ok(t, os.WriteFile(name+".backup", r.backUp(), 0o600))
}

func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	t.Parallel()
	if *formatToWrite != "" {
		writeFormat(t, filepath.Join("testdata", *formatToWrite))
	}
	for name, check := range formatChecks {
		t.Run(name+" directory", func(t *testing.T) {
			check(t, adapter.Config{DataDir: unpackFormat(t, name)})
		})
		t.Run(name+" backup", func(t *testing.T) {
			check(t, adapter.Config{DataDir: restored(t, must(os.ReadFile(filepath.Join("testdata", name+".backup")))(t))})
		})
	}
}

// formatChecks start a broker on the DataDir or the HA of a configuration, and expect all that a format's files hold.
var formatChecks = map[string]func(*testing.T, adapter.Config){
	"format1": func(t *testing.T, store adapter.Config) { openFormat(t, tokyoConfig(), store).checkFormat1() },
	"format2": func(t *testing.T, store adapter.Config) {
		r := openFormat(t, format2Config(t), store)
		r.checkFormat2()
		r.checkFormat1()
	},
}

func openFormat(t *testing.T, config, store adapter.Config) *rig {
	config.DataDir, config.HA = store.DataDir, store.HA
	return newRig(t, overTCP, config)
}

func unpackFormat(t *testing.T, name string) (dir string) {
	archive, dir := must(zip.OpenReader(filepath.Join("testdata", name+".zip")))(t), t.TempDir()
	defer archive.Close()
	ok(t, os.CopyFS(dir, archive))
	return dir
}

// Each kill follows one more change to the directory than the last, until a start is complete.
func TestFormat1OpensWholeThoughItsMigrationIsKilled(t *testing.T) {
	t.Parallel()
	for changes, started := 1, false; !started; changes += 1 + changes/2 {
		config := tokyoConfig()
		config.DataDir, config.Listen = unpackFormat(t, "format1"), anyPort
		broker := spawn(t, role{Broker: &brokerRole{config}}, new(logBuffer))
		for seen, last := 0, listing(config.DataDir); seen < changes && !started; started = len(broker.lines) > 0 {
			if now := listing(config.DataDir); now != last {
				seen, last = seen+1, now
			}
		}
		broker.kill()
		t.Run(fmt.Sprint(changes, " changes"), func(t *testing.T) {
			checkFormat(t, config.DataDir)
			equal(t, "the mark", string(must(os.ReadFile(filepath.Join(config.DataDir, "format")))(t)), "postbag store format 2\n")
		})
	}
}

func listing(dir string) string {
	var text strings.Builder
	_ = filepath.Walk(dir, func(path string, file fs.FileInfo, err error) error {
		if err == nil { // files come and go meanwhile
			fmt.Fprintln(&text, path, file.Size(), file.ModTime())
		}
		return nil
	})
	return text.String()
}

func TestS8_TheFirstIDTravelsWithAMessageAndOnlyToThoseWhoReadIt(t *testing.T) {
	tokyo := parallelRig(t, overTCP, tokyoConfig())
	first := tokyo.post(tokyo.producer().WithTimeToLive(time.Second), toOsaka, tokyo.text("order")).MessageID
	var previous string
	for range 2 {
		dead := tokyo.awaitDead(1)[0]
		previous = dead.Message.ID()
		must(tokyo.dmq().Reregister(tokyo.ctx, dead.ID))(t)
	}
	dead := tokyo.awaitDead(1)[0]
	equal(t, "the original ID", dead.Message.OriginalID(), previous)

	released := tokyo.rawLink(root)
	released.hello(wire.Hello{Connection: "of the first release"}, "")
	page := must(wire.DecodePage(released.ask(2, &wire.Browse{Queue: "DMQ", All: true}, "").Result))(t)
	equal(t, "the version of the envelope", page.Messages[0].Envelope[0], 1)

	osaka := newRig(t, overTCP, adapter.Config{Name: "osaka", Link: adapter.LinkConfig{
		Secret: linkSecret, Peers: []adapter.PeerConfig{{Name: "tokyo", Address: tokyo.linkAddress}},
	}})
	osaka.awaitLog("a link is up")
	must(tokyo.dmq().Reregister(tokyo.ctx, dead.ID))(t)
	equal(t, "the first ID at the peer", jmsHook.Stored(osaka.awaitDead(1)[0].Message).FirstID, first)
}

func checkFormat(t *testing.T, dir string) { formatChecks["format1"](t, adapter.Config{DataDir: dir}) }

func (r *rig) checkFormat1() {
	t := r.TB
	limited := r.info("limited")
	equal(t, "settings", limited.Settings, wire.QueueSettings{MaxMessages: 7, MaxDeliveryNum: 2, TTL: century, Serial: true})
	equal(t, "stopped", limited.SendStopped, true)

	_, consumer := r.consumer(jms.AutoAcknowledge, jms.Queue("kinds"))
	next := func() *jms.Message {
		m := r.receive(consumer)
		equal(t, "headers", []any{m.CorrelationID, m.Type, m.ReplyTo, m.Expiration().Sub(m.Timestamp())}, []any{"c", "t", news, century})
		equal(t, "properties", m.Properties(), storedProperties)
		return m
	}
	equal(t, "text", textOf(next()), "注文")
	equal(t, "bytes", must(next().Bytes())(t), []byte{0, 255})
	equal(t, "map", must(next().Map())(t), storedProperties)
	equal(t, "stream", must(next().Stream())(t), storedValues)
	equal(t, "no body", next().Kind(), jms.KindNone)

	_, consumer = r.consumer(jms.AutoAcknowledge, orders)
	r.expect(consumer, 1, "urgent")
	r.expect(consumer, 2, "failed once")
	r.expect(consumer, 1, "plain")
	r.expectNone(consumer)
	equal(t, "delayed", r.info(orders).Delayed, 1)

	dead := r.awaitDead(1)[0]
	equal(t, "dead", []any{textOf(dead.Message), dead.Origin, dead.Cause, dead.Deliveries}, []any{"poison", jms.Queue("limited"), dmq.MaxDeliveries, 2})

	both := []string{"before the checkpoint", "in the journal"}
	r.send(news, "not urgent")
	equal(t, "the subscription", r.rest(r.subscribe(r.operator(), "urgent", jms.WithSelector("JMSPriority > 4"))), both)
	osaka := newRig(t, overTCP, adapter.Config{Name: "osaka", Link: adapter.LinkConfig{Secret: linkSecret, Peers: []adapter.PeerConfig{{Name: "tokyo", Address: r.linkAddress}}}})
	equal(t, "transferred", delivered(r, osaka), both)
}
