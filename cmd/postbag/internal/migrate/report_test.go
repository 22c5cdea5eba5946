package migrate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/internal/display"
)

// settingsOf finds the settings of a sample by patterns of its own, so that a parser that skips one is caught.
func settingsOf(in input) (byLine map[int][]string) {
	patterns := map[string][]string{
		"xml":        {`<(?:amq:)?([a-zA-Z-]+)`, `([\w.:-]+)="`, `[?;]([\w.]+)=`, `>(\w+)</activation-config-property-name`},
		"properties": {`^([^#=]+)=`, `[?&]([\w.]+)=`},
		"txt":        {`^(hrm\w+)`, ` (-[a-z])\b`},
	}[in.name[strings.LastIndex(in.name, ".")+1:]]
	// These spell out one name and its value, and are reported as that name.
	syntax := regexp.MustCompile(`<\?xml.*|xmlns\S*|<activation-config-property[a-z-]*|<value`)
	springProperty := regexp.MustCompile(`<property name="(\w+)"( value="[^"]*")?`)
	byLine = map[int][]string{}
	for i, line := range strings.Split(in.text, "\n") {
		line = springProperty.ReplaceAllString(syntax.ReplaceAllString(line, ""), `$1=""`)
		for _, pattern := range patterns {
			for _, found := range regexp.MustCompile(pattern).FindAllStringSubmatch(line, -1) {
				byLine[i+1] = append(byLine[i+1], found[1])
			}
		}
	}
	return byLine
}

func TestReportListsEverySettingOnce(t *testing.T) {
	for name, set := range sampleSets {
		t.Run(name, func(t *testing.T) {
			inputs := samples(t, set...)
			entries := mustImport(t, inputs...).Report.Entries
			for _, in := range inputs {
				for line, names := range settingsOf(in) {
					for _, name := range names {
						label := regexp.MustCompile(`(^|[<@? ])` + regexp.QuoteMeta(name) + `>?$`)
						i := slices.IndexFunc(entries, func(e Entry) bool { return e.File == in.name && e.Line == line && label.MatchString(e.Setting) })
						if i < 0 {
							t.Errorf("%s:%d: %s is not in the report", in.name, line, name)
							continue
						}
						if e := entries[i]; e.Reason == "" || !slices.Contains([]Verdict{Mapped, Changed, Unsupported}, e.Verdict) {
							t.Errorf("%+v lacks a verdict or a reason", e)
						}
						entries = slices.Delete(entries, i, i+1)
					}
				}
			}
			for _, e := range entries {
				if !strings.HasSuffix(e.Setting, "?login") {
					t.Errorf("%+v is not in the files, or is listed twice", e)
				}
			}
		})
	}
}

func TestSecretsAreNotRepeated(t *testing.T) {
	sets := [][]input{
		samples(t, activeMQSamples...), samples(t, hitachiSamples...),
		{{"a.properties", "queue.password=hush\ntopic.api.token=hush\nbrokerURL=tcp://a:1?x=hush"}},
		{broker(`brokerName="${db.password}" dataDirectory="${store.secret:hush}"`, ""), {"a.properties", "db.password=hush"}},
		append(messageDriven("", "messageSelector=token = '${api.token}'"), input{"a.properties", "api.token=hush"}),
		{broker("", listener("tcp://${host}:1?password=hush")+bridge("static:(tcp://a:hush@${b}:1)")+`<authenticationUser username="${c}" password="hush"/>`)},
		{broker("", "<jaasAuthenticationPlugin/>"), {"users.properties", "admin=hush${x}"}},
		// These fail, and their errors must be as discreet.
		{broker("", `<authenticationUser password="a&hush;"/>`)},
		{broker("", listener("tcp://a:hush/@b?hush"))},
		{{"a.properties", `password=hush\u`}},
		{{"q", "hrmmkaddr -p 'a' hush=;"}},
		{{"q", "PASSWORD=hush\nhrmmkque A;"}},
	}
	for i, inputs := range sets {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			result, failure := tryImport(t, Encoding{}, inputs...)
			object, err := json.Marshal(result.Report)
			if err != nil {
				t.Fatal(err)
			}
			if all := fmt.Sprint(failure, string(result.YAML), string(object), printed(t, result)); strings.Contains(all, "hush") {
				t.Errorf("a secret is in:\n%s", all)
			}
		})
	}
}

func TestTextStaysText(t *testing.T) {
	result := mustImport(t, input{"a.properties", `queue.a=a: {b} #c` + "\nqueue.b=null\n" + `\u001b[2J\nkey=1`}, broker("", `<authenticationUser username="#&quot;'"/>`))
	config := load(t, result)
	if len(config.Queues) != 2 || config.Queues[0].Name != "a: {b} #c" || config.Queues[1].Name != "null" || config.Users[0].Name != `#"'` {
		t.Errorf("the names came back as %+v and %+v", config.Queues, config.Users)
	}
	if report := printed(t, result); !strings.Contains(report, `\x1b[2J\nkey`) || display.EscapeExcept(report, "\n") != report {
		t.Errorf("the report steers the terminal: %q", report)
	}
}
