package migrate

import (
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/internal/display"
)

// checkImport wants an error that names the file, or else a configuration that a broker accepts or says how to complete.
func checkImport(t *testing.T, in input) {
	text, err := decodeText(in.name, []byte(in.text), Encoding{})
	var file *node
	if err == nil {
		file, err = parseFile(in.name, text)
	}
	var result Result
	if err == nil {
		result, err = convert([]*node{file})
	}
	if err != nil {
		if !strings.HasPrefix(err.Error(), in.name+":") {
			t.Fatalf("the error names no file: %v", err)
		}
		return
	}
	if _, err := tryLoad(t, result); err == nil || !strings.Contains(err.Error(), "write the value in place of") {
		load(t, result)
	}
	if report := printed(t, result); display.EscapeExcept(report, "\n\t") != report {
		t.Fatalf("the report steers the terminal: %q", report)
	}
	lines := strings.Count(text, "\n") + 1
	if i := slices.IndexFunc(result.Report.Entries, func(e Entry) bool { return e.Line < 1 || e.Line > lines || e.Reason == "" }); i >= 0 {
		t.Fatalf("%+v has no reason, or is on none of the %d lines", result.Report.Entries[i], lines)
	}
}

func fuzzFile(f *testing.F, name string, seeds ...input) {
	for _, seed := range seeds {
		f.Add(seed.text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkImport(t, input{name, text}) })
}

func FuzzXML(f *testing.F) {
	fuzzFile(f, "a.xml", append(samples(f, "activemq.xml", "postgres.xml", "ejb-jar.xml"),
		broker(`brokerName="a b" dataDirectory="d"`, oneUser+`<memoryUsage limit="0"/><policyEntry queue="a.>"/>`),
		messageDriven("", "destination=dynamicQueues/a", "maximumRedeliveries=1")[0])...)
}

func FuzzProperties(f *testing.F) {
	fuzzFile(f, "a.properties", append(samples(f, "jndi.properties", "rm.properties"), input{text: "a=b\\\n c\nqueue.q=${a}${d:\\u00e9}"})...)
}

func FuzzStatements(f *testing.F) {
	fuzzFile(f, "queues.txt", append(samples(f, "queues.txt"), input{text: "hrmmkque -S s -t transmit -d serial -a 'p' -v q \\\n r\nhrmstart"})...)
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{
		"tcp://a:b@[::1]:61616?x=1", "auto+nio+ssl://host", "multicast://default?group=a&maxReconnectDelay=0",
		"static:(failover:(tcp://a:1,ssl://b:2)?randomize=false,tcp://c:3)?useExponentialBackOff=true&initialReconnectDelay=1",
	} {
		f.Add(seed)
	}
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", `"`, "&quot;")
	f.Fuzz(func(t *testing.T, url string) {
		url = escaper.Replace(url)
		checkImport(t, broker("", oneUser+listener(url)+bridge(url)))
	})
}

func FuzzJDBCURL(f *testing.F) {
	f.Add("//a:1,[::1]/m%20q?user=a%40b&password=c&ssl&currentSchema=d")
	f.Add("mq?sslmode=require&ApplicationName=${a}")
	escaper := strings.NewReplacer("<", "&lt;", `"`, "&quot;")
	f.Fuzz(func(t *testing.T, rest string) { checkImport(t, dbcp("jdbc:postgresql:"+escaper.Replace(rest))) })
}
