package queue_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/adapter/internal/queue"
)

func TestADetailKeepsItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var details queue.Details
		for _, text := range rapid.SliceOf(rapid.StringMatching(`(order |)[aé]{0,3}(: the database is away|)a{0,2}`)).Draw(t, "texts") {
			if got := details.Of(text).String(); got != text {
				t.Fatalf("%q came back as %q", text, got)
			}
		}
	})
}

func TestDetailsThatDifferInAnIDShareTheRest(t *testing.T) {
	var details queue.Details
	first, second := details.Of("store order 17: the database is away"), details.Of("store order 2048: the database is away")
	if second.Base != first.Base || len(second.Edit) > 8 {
		t.Errorf("the second is %+v", second)
	}
}
