package main

import (
	"strings"
	"testing"
)

func TestTheStoryIsToldToItsEnd(t *testing.T) {
	var story strings.Builder
	if err := run(&story); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		"invoice for order 1", "invoice for order 2", "invoice for order 3", "invoice for order 5",
		"order 4: expired", "order 2: max_deliveries after 3 deliveries",
	} {
		if strings.Count(story.String(), line) != 1 {
			t.Errorf("%q is not once in:\n%s", line, &story)
		}
	}
}
