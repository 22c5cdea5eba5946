package frontend_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

type destination = message.Destination

func compositeOf(count int) destination {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("q", i)
	}
	return destination{Name: strings.Join(names, ",")}
}

func TestA3_ACommaMakesANameComposite(t *testing.T) {
	for d, want := range map[destination][]destination{
		{Name: "topic://a"}:                      {{Name: "topic://a"}},
		{Name: "a.*.>.>"}:                        {{Name: "a.*.>"}},
		{Name: "a, b.>.>,b.>,,a,queue://a,"}:     {{Name: "a"}, {Name: "b.>"}},
		{Name: "a,queue://a,x://b", Topic: true}: {{Name: "a", Topic: true}, {Name: "a"}, {Name: "x://b", Topic: true}},
		{Name: "temp-queue://a,temp-topic://b"}:  {{Name: "$TMP.a"}, {Name: "$TMP.b", Topic: true}},
		{Name: message.TemporaryPrefix + "a,b"}:  {{Name: "$TMP.a"}, {Name: "$TMP.b"}},
	} {
		got, err := frontend.Parts(d)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", d, err, diff)
		}
	}
	for _, d := range []destination{{Name: " , "}, {Name: "a.>.b"}, {Name: "a,>.b"}, compositeOf(wire.MaxParts + 1)} {
		if _, err := frontend.Parts(d); !errors.Is(err, fault.InvalidDestination) {
			t.Errorf("%s gives %v", d, err)
		}
	}
}

func TestACopyNamesItsCompositeIfThatFits(t *testing.T) {
	for count, sentTo := range map[int]destination{1: {}, 2: compositeOf(2), wire.MaxParts: {}} {
		copies, err := frontend.Copies(&message.Envelope{Destination: compositeOf(count)})
		if err != nil || len(copies) != count {
			t.Fatalf("%d parts give %d copies and %v", count, len(copies), err)
		}
		last, _ := message.Decode(copies[count-1])
		if last.Destination.Name != fmt.Sprint("q", count-1) || last.SentTo != sentTo {
			t.Errorf("the last of %d is for %s, and was sent to %s", count, last.Destination, last.SentTo)
		}
	}
	if _, err := frontend.Copies(&message.Envelope{Destination: compositeOf(300), Body: make([]byte, 1<<20)}); !errors.Is(err, fault.LimitExceeded) {
		t.Errorf("300 MiB of copies give %v", err)
	}
}

func TestA7_PropertiesAskForASchedule(t *testing.T) {
	const delay, period, repeat, line = message.DelayProperty, message.PeriodProperty, message.RepeatProperty, message.CronProperty
	type properties = map[string]any
	for _, c := range []struct {
		properties properties
		want       *message.Schedule
		refused    string
	}{
		{properties{repeat: int32(3)}, nil, ""},
		{properties{delay: int64(5), message.ScheduleIDProperty: "made"}, nil, ""},
		{properties{delay: int64(-5), line: ""}, &message.Schedule{}, ""},
		{properties{delay: "2000", period: int32(5), repeat: int64(-7)}, &message.Schedule{Delay: 2 * time.Second, Period: 5 * time.Millisecond, Repeat: -1}, ""},
		{properties{line: "0 3 1 7 *"}, &message.Schedule{Cron: "0 3 1 7 *"}, ""},
		{properties{delay: "soon"}, nil, delay},
		{properties{period: 1.5}, nil, period},
		{properties{period: 1, repeat: true}, nil, repeat},
		{properties{period: 1, repeat: 1001}, nil, repeat},
		{properties{delay: 1, repeat: -1}, nil, period},
		{properties{line: "daily"}, nil, line},
	} {
		got, err := frontend.ScheduleOf(&message.Envelope{Properties: message.EncodeMap(c.properties)})
		if c.refused == "" && (err != nil || !cmp.Equal(got, c.want)) {
			t.Errorf("%v gives %+v and %v", c.properties, got, err)
		}
		if c.refused != "" && (!errors.Is(err, fault.MessageFormat) || !strings.Contains(err.Error(), c.refused)) {
			t.Errorf("%v gives %v, want an error about %s", c.properties, err, c.refused)
		}
	}
}
