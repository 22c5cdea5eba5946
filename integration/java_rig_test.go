//go:build java

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
)

// jars are those of Debian's libactivemq-java, libspring-jms-java, libbtm-java and libpostgresql-jdbc-java, and of the APIs that they need.
var jars = strings.Fields(`activemq-broker activemq-client activemq-jaas activemq-kahadb-store activemq-openwire-legacy activemq-protobuf activemq-stomp
	hawtbuf slf4j-api slf4j-nop geronimo-jms_1.1_spec geronimo-j2ee-management-1.1-spec jackson-annotations jackson-core jackson-databind
	spring3-beans spring3-context spring3-core spring3-jms spring3-messaging spring3-transaction commons-logging
	activemq-ra geronimo-j2ee-connector-1.5-spec geronimo-jta-1.2-spec btm postgresql`)

// java is the class path of the compiled suite.
type java string

func compileJava(t *testing.T) java {
	classes := t.TempDir()
	path := classes
	for _, jar := range jars {
		path += ":/usr/share/java/" + jar + ".jar"
	}
	sources := must(filepath.Glob("java/*.java"))(t)
	if output, err := exec.Command("javac", append([]string{"-proc:none", "-cp", path, "-d", classes}, sources...)...).CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	return java(path)
}

// start runs a class. Without the idgenerator settings, ActiveMQ's code opens a port on every interface to seed its IDs.
func (j java) start(t testing.TB, log *logBuffer, args ...string) *process {
	return startProcess(t, log, exec.Command("java", append([]string{
		"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true",
		"-Dactivemq.idgenerator.hostname=test", "-Dactivemq.idgenerator.localport=1", "-cp", string(j),
	}, args...)...))
}

// deeds are what a case may ask for.
type deeds map[string]func()

// run fails the test for each case that fails, and returns how many passed. Cases that ask for deeds run one at a time.
func (j java) run(t testing.TB, url string, do deeds, cases ...string) (passed int) {
	t.Helper()
	var log logBuffer
	atOnce := "6"
	if do != nil {
		atOnce = "1"
	}
	suite := j.start(t, &log, append([]string{"Suite", url, atOnce}, cases...)...)
	for {
		switch word, rest, _ := strings.Cut(await(t, suite.lines, "the Java suite"), " "); word {
		case "pass":
			passed++
		case "do":
			do[rest]()
			must(fmt.Fprintln(suite.stdin))(t)
		case "fail":
			t.Error(rest)
		default:
			if t.Failed() || word != "end" || passed == 0 {
				t.Fatalf("%d cases of %v passed, and Java said %q\n%s", passed, cases, word, log.String())
			}
			return passed
		}
	}
}

// activeMQ is the real one, in a process of its own.
type activeMQ struct {
	address, stompAddress, url string
	crash                      func()
}

func (j java) activeMQ(t *testing.T) activeMQ {
	dir, address, stompAddress := t.TempDir(), freeAddress(), freeAddress()
	var log logBuffer
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(log.String())
		}
	})
	start := func() *process {
		p := j.start(t, &log, "ActiveMQ", dir, address, stompAddress)
		p.expect("ready")
		return p
	}
	running := start()
	return activeMQ{address, stompAddress, "tcp://" + address, func() {
		running.kill()
		running = start()
	}}
}

// likeActiveMQ has its user and its dead-letter queue.
func likeActiveMQ(t *testing.T) adapter.Config {
	return withUsers(t, adapter.Config{OpenWire: freeAddress(), DeadMessageQueue: "ActiveMQ.DLQ", Queues: []adapter.QueueConfig{{Name: "ActiveMQ.DLQ"}}})
}

func (r *rig) javaURL() string { return "tcp://" + r.config.OpenWire }
