package main

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/strictjson"
	"github.com/postbag/postbag/jms"
)

// parseMessage is the reverse of newMessageObject, and takes a dead message's entry too.
// Where it was sent, how often it was delivered and what it was re-registered from do not carry over.
func parseMessage(line []byte, to message.Destination, asNew bool, now time.Time) (*message.Envelope, error) {
	object, err := decodeMessageObject(line)
	if err != nil {
		return nil, err
	}
	e := &message.Envelope{
		ID: object.ID, Destination: to, Priority: uint8(object.Priority), NonPersistent: !object.Persistent,
		CorrelationID: object.CorrelationID, Type: object.Type,
	}
	if object.Priority < 0 || object.Priority > message.MaxPriority {
		return nil, fmt.Errorf("priority %d is not between 0 and 9", object.Priority)
	}
	e.ReplyTo, err = object.ReplyTo.parse()
	if err != nil {
		return nil, fmt.Errorf("reply_to: %w", err)
	}
	if err := object.fillTimes(e, now); err != nil {
		return nil, err
	}
	if asNew || e.ID == "" {
		e.ID = message.NewID()
	}
	if asNew {
		e.Timestamp = now.UnixNano()
		e.Delay = 0
	}
	properties, err := parseProperties(object.Properties)
	if err != nil {
		return nil, fmt.Errorf("properties: %w", err)
	}
	e.Properties = message.EncodeMap(properties)
	if err := object.fillBody(e); err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	return e, e.Check()
}

func decodeMessageObject(line []byte) (messageObject, error) {
	object := messageObject{Priority: defaultPriority, Persistent: true}
	if !utf8.Valid(line) {
		return object, errors.New("it is not UTF-8; save the file in that encoding")
	}
	if bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) {
		return object, errors.New("expected one JSON object on each line, not an array: jq -c '.[]' converts one")
	}
	document, err := strictjson.Decode(line)
	table, isObject := document.(map[string]any)
	if err != nil || !isObject {
		return object, fmt.Errorf("expected one JSON object on each line: %w", cmp.Or(err, errors.New("this is another value")))
	}
	if err := checkSpellings(table, false); err != nil {
		return object, err
	}
	if _, isEntry := table["message"].(map[string]any); isEntry {
		entry := entryObject{Message: object}
		err := decodeStrictly(line, &entry)
		return entry.Message, err
	}
	err = decodeStrictly(line, &object)
	return object, err
}

// checkSpellings refuses keys that package json would take for one, since it ignores their
// case. The names of properties and of a map's fields are the sender's, and keep theirs.
func checkSpellings(value any, sendersNames bool) error {
	items, _ := value.([]any)
	for _, item := range items {
		if err := checkSpellings(item, false); err != nil {
			return err
		}
	}
	table, _ := value.(map[string]any)
	seen := map[string]bool{}
	for key, item := range table {
		folded := strings.ToLower(strings.ToUpper(key))
		if seen[folded] && !sendersNames {
			return fmt.Errorf("the key %.64q is given twice, in different letter case", folded)
		}
		seen[folded] = true
		if err := checkSpellings(item, !sendersNames && (folded == "properties" || folded == "body" || folded == "value")); err != nil {
			return err
		}
	}
	return nil
}

func decodeStrictly[T any](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Type == reflect.TypeFor[typedValue]() {
		return errors.New(`a value needs its type, as in {"type":"int","value":7}`)
	} else if ok && wrong.Type == reflect.TypeFor[instant]() {
		return fmt.Errorf(`%s: expected a time such as "2026-01-05T09:00:00Z"`, wrong.Field)
	} else if ok {
		return fmt.Errorf("%s: a JSON %s does not fit there", cmp.Or(wrong.Field, "the value"), wrong.Value)
	}
	return err
}

// parse takes nil for no destination.
func (d *destinationObject) parse() (none message.Destination, _ error) {
	switch {
	case d == nil:
		return none, nil
	case d.Name == "":
		return none, errors.New("it has no name")
	case d.Kind != "queue" && d.Kind != "topic":
		return none, errors.New(`its kind is "queue" or "topic"`)
	}
	return d.address(), nil
}

func (t instant) check(key string) error {
	if !t.IsZero() && (t.Before(time.Unix(0, 1)) || t.After(time.Unix(0, math.MaxInt64))) {
		return fmt.Errorf("%s: %s is not between 1970 and 2262", key, display.Time(t.Time))
	}
	return nil
}

func (o *messageObject) fillTimes(e *message.Envelope, now time.Time) error {
	if err := cmp.Or(o.Timestamp.check("timestamp"), o.DeliveryTime.check("delivery_time"), o.Expiration.check("expiration")); err != nil {
		return err
	}
	sent := cmp.Or(o.Timestamp.Time, now)
	e.Timestamp = sent.UnixNano()
	if !o.DeliveryTime.IsZero() {
		e.Delay = max(o.DeliveryTime.Sub(sent), 0)
	}
	if !o.Expiration.IsZero() {
		e.TTL = max(o.Expiration.Sub(sent), 1) // zero would be never
	}
	return nil
}

func (o *messageObject) fillBody(e *message.Envelope) (err error) {
	absent := len(o.Body) == 0 || string(o.Body) == "null"
	switch kind := strings.ToLower(strings.TrimSpace(o.Kind)); {
	case kind == "none" && absent:
	case kind == "none":
		err = errors.New(`a message of the kind "none" has none`)
	case absent:
		err = errors.New(`there is none: give one, or "kind":"none"`)
	case kind == "text" || kind == "":
		e.Kind = message.TextBody
		e.Body, err = typedValue{Value: o.Body, Encoding: o.BodyEncoding}.bytes()
	case kind == "bytes" || kind == "object":
		e.Kind = message.BytesBody
		if kind == "object" {
			e.Kind = message.ObjectBody
		}
		e.Body, err = typedValue{Value: o.Body, Encoding: cmp.Or(o.BodyEncoding, "base64")}.bytes()
	case kind == "map":
		e.Kind = message.MapBody
		e.Body, err = parseMapBody(o.Body)
	case kind == "stream":
		e.Kind = message.StreamBody
		e.Body, err = parseStreamBody(o.Body)
	default:
		err = fmt.Errorf("its kind %.64q is not text, bytes, map, stream, object or none", o.Kind)
	}
	return err
}

func parseMapBody(body json.RawMessage) ([]byte, error) {
	fields, err := parseMap(body, 0)
	return message.EncodeMap(fields), err
}

func parseStreamBody(body json.RawMessage) ([]byte, error) {
	values, err := parseList(body, 0)
	return message.EncodeStream(values), err
}

// parseMap and parseList take the number of lists and maps that their values are in.
func parseMap(text json.RawMessage, depth int) (map[string]any, error) {
	var typed map[string]typedValue
	if err := decodeStrictly(text, &typed); err != nil {
		return nil, err
	}
	return parseFields(typed, depth)
}

func parseList(text json.RawMessage, depth int) (_ []any, err error) {
	var typed []typedValue
	if err := decodeStrictly(text, &typed); err != nil {
		return nil, err
	}
	values := make([]any, len(typed))
	for i := range typed {
		values[i], err = typed[i].parse(depth)
		if err != nil {
			return nil, fmt.Errorf("value %d: %w", i+1, err)
		}
	}
	return values, nil
}

func parseProperties(typed map[string]typedValue) (map[string]any, error) {
	for _, name := range slices.Sorted(maps.Keys(typed)) {
		if err := message.CheckPropertyName(name); err != nil {
			return nil, err
		}
	}
	return parseFields(typed, 0)
}

func parseFields(typed map[string]typedValue, depth int) (_ map[string]any, err error) {
	fields := make(map[string]any, len(typed))
	for _, name := range slices.Sorted(maps.Keys(typed)) {
		fields[name], err = typed[name].parse(depth)
		if err != nil {
			return nil, fmt.Errorf("%.64q: %w", name, err)
		}
	}
	return fields, nil
}

// parse is the reverse of newTypedValue. A number may be in quotes, where other tools keep all its digits.
func (v typedValue) parse(depth int) (any, error) {
	javaType := strings.ToLower(strings.TrimSpace(v.Type))
	text := string(v.Value)
	switch absent := text == "" || text == "null"; {
	case javaType == "null" && absent:
		return nil, nil
	case absent:
		return nil, errors.New("it has no value")
	case v.GoType != "" && (v.GoType != "int" || javaType != "long"):
		return nil, errors.New(`go_type is only "int", beside the type long`)
	case (javaType == "list" || javaType == "map") && depth == message.MaxNesting:
		return nil, fmt.Errorf("lists and maps are nested more than %d deep", message.MaxNesting)
	case javaType == "list":
		return parseList(v.Value, depth+1)
	case javaType == "map":
		return parseMap(v.Value, depth+1)
	case javaType == "string":
		data, err := v.bytes()
		return string(data), err
	case javaType == "char":
		char, err := strconv.ParseUint(text, 10, 16)
		return uint16(char), err
	case javaType == "bytes":
		v.Encoding = cmp.Or(v.Encoding, "base64")
		return v.bytes()
	}
	_ = json.Unmarshal(v.Value, &text) // it is left as it is, unless it is in quotes
	value, err := parsePropertyValue(javaType, text)
	if err == nil && v.GoType != "" {
		return jms.As[int](value)
	}
	return value, err
}

func (v typedValue) bytes() ([]byte, error) {
	var text string
	switch err := json.Unmarshal(v.Value, &text); {
	case err != nil:
		return nil, errors.New("expected text in quotes")
	case strings.EqualFold(v.Encoding, "base64"):
		return base64.StdEncoding.DecodeString(text)
	case v.Encoding != "":
		return nil, fmt.Errorf("the encoding %.64q is not base64", v.Encoding)
	}
	return []byte(text), nil
}
