package adapter

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

// eachChange yields, for every field of a struct and of those within, its name while it has another value.
func eachChange(v reflect.Value, prefix string, visit func(field string)) {
	for i := range v.NumField() {
		name, field := prefix+v.Type().Field(i).Name, v.Field(i)
		switch field.Kind() {
		case reflect.Struct:
			eachChange(field, name+".", visit)
			continue
		case reflect.String:
			field.SetString("another")
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		case reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		default:
			field.SetInt(7)
		}
		visit(name)
		field.SetZero()
	}
}

func TestO3_EachSettingIsReloadedOrRefusedByItsKey(t *testing.T) {
	var next Config
	var accepted []string
	eachChange(reflect.ValueOf(&next).Elem(), "", func(field string) {
		err := Config{}.checkReloadable(next)
		if err == nil {
			accepted = append(accepted, field)
		} else if text := err.Error(); text != strings.ToLower(text) || strings.Contains(text, "another") {
			t.Errorf("the refusal of %s has no key of the file, or has its value: %v", field, err)
		}
	})
	want := []string{"HTTPHosts", "NoAutoCreate", "MaxDeliveryNum", "MaxMemory", "IdempotencyWindow", "Queues", "Policies", "TLS.Key", "Logger"}
	if !slices.Equal(accepted, want) {
		t.Errorf("a reload accepts %q, want %q", accepted, want)
	}
	if err := (Config{}).checkReloadable(Config{Link: LinkConfig{Peers: []PeerConfig{}}}); err != nil {
		t.Errorf("an empty list in the place of none gives %v", err)
	}
}
