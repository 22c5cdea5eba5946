package cron

import (
	"errors"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

func TestALineGivesItsTimes(t *testing.T) {
	for _, c := range []struct {
		line, after string
		want        []string
	}{
		{"CRON_TZ=UTC 0 3 1 7 *", "2026-07-01T03:00:00Z", []string{"2027-07-01T03:00:00Z"}},
		{" CRON_TZ=Asia/Tokyo\t0 9 * * * ", "2026-01-01T00:00:00Z", []string{"2026-01-02T00:00:00Z"}},
		// Either field of days counts: the 13th, and each Friday.
		{"CRON_TZ=UTC 0 0 13 * 5", "2026-01-08T00:00:00Z", []string{"2026-01-09T00:00:00Z", "2026-01-13T00:00:00Z"}},
		{"CRON_TZ=UTC 0 0 29 2 *", "2096-03-01T00:00:00Z", []string{"2104-02-29T00:00:00Z"}},
		// A step that passes the end of its field leaves the first value.
		{"CRON_TZ=UTC */60 */24 * * *", "2026-01-01T00:00:00Z", []string{"2026-01-02T00:00:00Z"}},
		{"CRON_TZ=UTC 5/90 * * * *", "2026-01-01T00:00:00Z", []string{"2026-01-01T00:05:00Z", "2026-01-01T01:05:00Z"}},
		// 02:30 occurs twice on 25 October, and not at all on 29 March.
		{"CRON_TZ=Europe/Berlin 30 2 * * *", "2026-10-24T12:00:00Z", []string{"2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"}},
		{"CRON_TZ=Europe/Berlin 30 2 * * *", "2026-03-28T12:00:00Z", []string{"2026-03-29T01:30:00Z", "2026-03-30T00:30:00Z"}},
		{"CRON_TZ=Europe/Berlin 30 * * * *", "2026-10-25T00:00:00Z", []string{"2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"}},
	} {
		line, err := Parse(c.line)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.after)
		for _, want := range c.want {
			at = line.Next(at)
			if got := at.UTC().Format(time.RFC3339); got != want {
				t.Errorf("%q gives %s, want %s", c.line, got, want)
			}
		}
	}
}

func TestABadLineIsAnInvalidArgument(t *testing.T) {
	for _, text := range []string{"", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@every 1s", "@daily", "CRON_TZ=Nowhere * * * * *", "CRON_TZ=UTC"} {
		if _, err := Parse(text); !errors.Is(err, fault.InvalidArgument) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
