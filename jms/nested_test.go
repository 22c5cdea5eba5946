package jms_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/jms"
)

func TestJ10_AListOrAMapIsCopiedInAndOutOfAProperty(t *testing.T) {
	m, inner := new(jms.Message), map[string]any{"a": 1}
	if err := m.SetProperty("list", []any{inner}); err != nil {
		t.Fatal(err)
	}
	inner["a"] = 2
	m.Property("list").([]any)[0] = 3
	m.Properties()["list"].([]any)[0] = 4
	if diff := cmp.Diff([]any{map[string]any{"a": 1}}, m.Property("list")); diff != "" {
		t.Error(diff)
	}
	if _, err := jms.As[string](m.Property("list")); !errors.Is(err, jms.ErrMessageFormat) {
		t.Errorf("as a string it gives %v", err)
	}
	if _, err := jms.NewStreamMessage(1, []any{2}).Stream(); !errors.Is(err, jms.ErrMessageFormat) {
		t.Errorf("in a stream it gives %v", err)
	}
}
