package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/postbag/postbag/jms"
)

const propertyTypes = "boolean, byte, short, int, long, float, double or string"

// setProperty applies one NAME=VALUE or NAME:TYPE=VALUE. The first "=" ends the
// name and the type, so the value may hold others. A name with a ":" needs its type.
func setProperty(m *jms.Message, assignment string) error {
	declaration, text, assigned := strings.Cut(assignment, "=")
	if !assigned {
		return errors.New("expected NAME=VALUE or NAME:TYPE=VALUE")
	}
	name, javaType := declaration, "string"
	if colon := strings.LastIndex(declaration, ":"); colon >= 0 {
		name = declaration[:colon]
		javaType = declaration[colon+1:]
	}
	if name != strings.TrimSpace(name) {
		return fmt.Errorf("the name %.64q begins or ends with white space", name)
	}
	if m.Property(name) != nil {
		return fmt.Errorf("the property %q is given twice", name)
	}
	value, err := parsePropertyValue(strings.ToLower(javaType), text)
	if err != nil {
		return err
	}
	return m.SetProperty(name, value)
}

func parsePropertyValue(javaType, text string) (value any, err error) {
	switch javaType {
	case "string":
		value = text
	case "boolean":
		// Not jms.As, which reads a misspelt "true" as false.
		truth, err := parseChoice("true", "false")(text)
		return truth == "true", err
	case "byte":
		value, err = jms.As[int8](text)
	case "short":
		value, err = jms.As[int16](text)
	case "int":
		value, err = jms.As[int32](text)
	case "long":
		value, err = jms.As[int64](text)
	case "float":
		value, err = jms.As[float32](text)
	case "double":
		value, err = jms.As[float64](text)
	default:
		return nil, fmt.Errorf("the type %.64q is not %s", javaType, propertyTypes)
	}
	if err != nil {
		return nil, fmt.Errorf("%.64q is not a number that fits the type %s", text, javaType)
	}
	return value, nil
}
