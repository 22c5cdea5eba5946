package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/bytesize"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/jms"
)

// parsedFlag adds a flag whose value is checked as the command line is read,
// so that a bad one is wrong usage. A `WORD` in usage names the value.
func parsedFlag[T any](cmd *cobra.Command, target *T, name string, parse func(string) (T, error), usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*target, err = parse(text)
		return err
	})
}

func selectorFlag(cmd *cobra.Command, target *string) {
	parsedFlag(cmd, target, "selector", parseSelector, "only messages that match this SQL `CONDITION`")
}

func parseSelector(text string) (string, error) {
	_, err := selector.Compile(text)
	return text, err
}

// parseNonEmpty keeps an unset shell variable from meaning the default.
func parseNonEmpty(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the value is empty")
	}
	return text, nil
}

func parseDestination(name string) (jms.Destination, error) {
	return jms.Queue(name), message.CheckName(name)
}

func parseAddress(address string) (string, error) {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", errors.New("expected host:port, with a port from 0 to 65535")
	}
	return address, nil
}

func parseIntBetween(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		switch n, err := strconv.Atoi(text); {
		case err == nil && least <= n && n <= most:
			return n, nil
		case most == math.MaxInt:
			return 0, fmt.Errorf("expected a whole number, %d or more", least)
		}
		return 0, fmt.Errorf("expected a whole number from %d to %d", least, most)
	}
}

func parseIntFrom(least int) func(string) (int, error) { return parseIntBetween(least, math.MaxInt) }

func parseChoice[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		choice := T(strings.ToLower(text))
		if !slices.Contains(choices, choice) {
			return "", fmt.Errorf("expected one of %q", choices)
		}
		return choice, nil
	}
}

func parseDuration(text string) (time.Duration, error) {
	switch d, err := time.ParseDuration(text); {
	case err != nil:
		return 0, errors.New("expected a duration with a unit (ms, s, m or h), such as 90s or 1h30m")
	case d < 0:
		return 0, errors.New("the duration is negative")
	default:
		return d, nil
	}
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("expected a duration above zero")
	}
	return d, err
}

func parseSize(text string) (int64, error) {
	size, err := bytesize.Parse(text)
	return int64(size), err
}

func parseTopic(name string) (jms.Destination, error) {
	return jms.Topic(name), message.CheckName(name)
}
