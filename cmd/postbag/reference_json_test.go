package main

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/postbag/postbag/cmd/postbag/internal/migrate"
	"github.com/postbag/postbag/cmd/postbag/internal/relocate"
	"github.com/postbag/postbag/internal/reference"
	"github.com/postbag/postbag/jms/admin"
)

func TestTheReferenceOfJSONIsCurrent(t *testing.T) {
	table := reference.Header("Command", "Keys")
	for _, output := range []struct {
		commands string
		object   reflect.Type
	}{
		{"backup, restore", reflect.TypeFor[backupObject]()},
		{"backup --data", reflect.TypeFor[directoryBackupObject]()},
		{"browse, receive, queue export", reflect.TypeFor[messageObject]()},
		{"browse --state, subscription browse", reflect.TypeFor[storedObject]()},
		{"connection close", reflect.TypeFor[closedObject]()},
		{"connection list", reflect.TypeFor[connectionObject]()},
		{"consumer list", reflect.TypeFor[consumerObject]()},
		{"dmq delete, reregister", reflect.TypeFor[repairObject]()},
		{"dmq list, show", reflect.TypeFor[entryObject]()},
		{"dmq list --group-by", reflect.TypeFor[groupObject]()},
		{"import config", reflect.TypeFor[migrate.Report]()},
		{"import messages", reflect.TypeFor[relocate.Tally]()},
		{"message dead, delete, move, release", reflect.TypeFor[changedObject]()},
		{"network forget", reflect.TypeFor[forgetObject]()},
		{"queue create, list, show, start, stop, update", reflect.TypeFor[queueObject]()},
		{"queue delete, subscription delete", reflect.TypeFor[deletedObject]()},
		{"queue export FILE, queue import", reflect.TypeFor[movedObject]()},
		{"queue purge, subscription purge", reflect.TypeFor[purgeObject]()},
		{"reload", reflect.TypeFor[reloadObject]()},
		{"schedule cancel", reflect.TypeFor[cancelledObject]()},
		{"schedule list", reflect.TypeFor[scheduleObject]()},
		{"send", reflect.TypeFor[receiptObject]()},
		{"status", reflect.TypeFor[statusObject]()},
		{"subscription create, list, show, update", reflect.TypeFor[subscriptionObject]()},
		{"transaction commit, forget, rollback", reflect.TypeFor[settledObject]()},
		{"transaction list", reflect.TypeFor[transactionObject]()},
		{"transfer abandon", reflect.TypeFor[abandonObject]()},
		{"transfer skip", reflect.TypeFor[admin.Skip]()},
		{"transfer start, status, stop", reflect.TypeFor[peerObject]()},
		{"version", reflect.TypeFor[versionObject]()},
	} {
		table += reference.Row("`"+strings.ReplaceAll(output.commands, ", ", "`, `")+"`", keysOf(output.object))
	}
	reference.Check(t, "../../docs/reference/json.md", "the objects in cmd/postbag",
		"# JSON\n\nThese are the keys that `--json` prints. A key with a `?` is left out when it is not set. Braces are an object, and brackets a list.\n"+
			"A limit of 0 is none, and `repeats` of -1 no end. [The command line](../cli.md#json) explains the values.\n\n"+
			"A message's `kind` is `text`, `bytes`, `map`, `stream`, `object` (Java's, as bytes) or `none`. A value's `type` is one of `send --property`, "+
			"and in a body also `bytes`, `char` or `null`. Go's `int` is a `long` with `\"go_type\":\"int\"`. "+
			"A `float` or `double` that is not finite is `\"NaN\"`, `\"Infinity\"` or `\"-Infinity\"`.\n\n"+
			"A node's `role` is `single`, `master`, `standby` or `unreachable`. A broker's `hops` are 0 while it is away. "+
			"`purged` and `abandoned` are `null` if the broker is of the first release, and a reconnection has lost the number.\n"+table)
}

func keysOf(object reflect.Type) string {
	var keys []string
	for _, field := range reflect.VisibleFields(object) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		if options != "" {
			name += "?"
		}
		keys = append(keys, "`"+name+"`"+shapeOf(field.Type))
	}
	return strings.Join(keys, ", ")
}

// shapeOf is "" for a plain value, and for the values that the manual explains.
func shapeOf(value reflect.Type) string {
	switch {
	case value.Implements(reflect.TypeFor[json.Marshaler]()), value == reflect.TypeFor[destinationObject]():
		return ""
	case value == reflect.TypeFor[messageObject]():
		return " {as `browse`}"
	case value.Kind() == reflect.Pointer:
		return shapeOf(value.Elem())
	case value.Kind() == reflect.Slice:
		return " [" + strings.TrimSpace(shapeOf(value.Elem())) + "]"
	case value.Kind() == reflect.Struct:
		return " {" + keysOf(value) + "}"
	}
	return ""
}
