package adapter

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/schema"
)

// withoutReloadable clears what a reload applies. So a new setting needs a restart until it is cleared here.
func (c Config) withoutReloadable() Config {
	c.Users, c.Queues, c.Policies, c.HTTPHosts = nil, nil, nil, nil
	c.MaxDeliveryNum, c.MaxMemory, c.IdempotencyWindow = 0, 0, 0
	c.NoAutoCreate = false
	c.TLS.Cert, c.TLS.Key, c.TLS.CA = "", "", ""
	c.Logger = nil
	return c
}

// checkReloadable names the settings that differ, and need a restart. Both are resolved. It shows no value, which may be a secret.
func (c Config) checkReloadable(next Config) error {
	changed := changedKeys(reflect.ValueOf(c.withoutReloadable()), reflect.ValueOf(next.withoutReloadable()), reflect.TypeFor[schema.File]())
	// Each of these would change the terms on which every connection was admitted.
	if (len(c.Users) == 0) != (len(next.Users) == 0) {
		changed = append(changed, "users (to add the first or remove the last)")
	}
	if (c.TLS.Cert == "") != (next.TLS.Cert == "") {
		changed = append(changed, "tls.cert (to turn it on or off)")
	}
	if (c.TLS.CA == "") != (next.TLS.CA == "") {
		changed = append(changed, "tls.ca (to turn it on or off)")
	}
	if len(changed) == 0 {
		return nil
	}
	return fault.New(fault.IllegalState, "a restart is needed to change %s", strings.Join(changed, ", "))
}

// fileFields has the names in package schema of the fields that have another in Config.
var fileFields = map[string]string{"DataDir": "Data", "NonPersistent": "Persistent", "NoDMQ": "DeadMessageQueue"}

// changedKeys compares two structs, and returns the keys that their different fields have in a part of the file.
func changedKeys(before, after reflect.Value, file reflect.Type) (keys []string) {
	for i := range before.NumField() {
		name, x, y := before.Type().Field(i).Name, before.Field(i), after.Field(i)
		inFile, _ := file.FieldByName(cmp.Or(fileFields[name], name))
		key, _, _ := strings.Cut(inFile.Tag.Get("yaml"), ",")
		key = cmp.Or(key, name)
		switch {
		case isSame(x, y) || slices.Contains(keys, key):
		case x.Kind() == reflect.Struct && inFile.Type != nil && inFile.Type.Kind() == reflect.Struct:
			for _, inner := range changedKeys(x, y, inFile.Type) {
				keys = append(keys, key+"."+inner)
			}
		default:
			keys = append(keys, key)
		}
	}
	return keys
}

// isSame is reflect.DeepEqual, but takes an empty list for none.
func isSame(x, y reflect.Value) bool {
	switch x.Kind() {
	case reflect.Slice:
		same := x.Len() == y.Len()
		for i := 0; same && i < x.Len(); i++ {
			same = isSame(x.Index(i), y.Index(i))
		}
		return same
	case reflect.Struct:
		same := true
		for i := 0; same && i < x.NumField(); i++ {
			same = isSame(x.Field(i), y.Field(i))
		}
		return same
	default:
		return reflect.DeepEqual(x.Interface(), y.Interface())
	}
}
