package adapter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/postbag/postbag/adapter/internal/configfile"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/schema"
)

// valueParsers has the parsers that the "as" tags of package schema name.
var valueParsers = configfile.Parsers{
	"address":        configfile.ParserOf(parseAddress),
	"admin":          configfile.ParserOf(parseAdmin),
	"broker_name":    configfile.ParserOf(configfile.CheckedText(checkBrokerName)),
	"delivery_limit": configfile.ParserOf(parseMaxDeliveryNum),
	"directory":      configfile.ParserOf(parseDirectory),
	"discovery_urls": configfile.ParserOf(parseDiscovery),
	"dmq_name":       configfile.ParserOf(parseDeadMessageQueue),
	"excluded":       configfile.ParserOf(configfile.Patterns(expectedPatterns+"; leave the key out to exclude none", message.CheckKindPattern)),
	"expired":        configfile.ParserOf(configfile.Choice(ExpiredToDMQ, ExpiredDelete)),
	"ha_mode":        configfile.ParserOf(configfile.Choice(haModes...)),
	"hops":           configfile.ParserOf(parseFromOne(network.MaxHops)),
	"origins":        configfile.ParserOf(configfile.OrNone(configfile.Texts("origins", checkOrigin))),
	"host_names":     configfile.ParserOf(configfile.OrNone(configfile.Texts("host names", checkHostName))),
	"included":       configfile.ParserOf(configfile.Patterns(expectedPatterns+"; leave the key out to include all", message.CheckKindPattern)),
	"ip_networks":    configfile.ParserOf(configfile.Texts("addresses or networks such as 10.0.0.0/8; leave the key out to allow all", checkNetwork)),
	"listeners":      configfile.ParserOf(configfile.OrNone(configfile.Texts("some of "+strings.Join(listeners, ", "), checkListener))),
	"match":          configfile.ParserOf(configfile.CheckedText(checkMatch)),
	"node_addresses": configfile.ParserOf(configfile.Texts("the addresses of all nodes", checkPeerAddress)),
	"peer_address":   configfile.ParserOf(parsePeerAddress),
	"peer_queues":    configfile.ParserOf(configfile.Patterns("the names of queues, or patterns such as orders.>; leave the key out to allow all", message.CheckPattern)),
	"qos":            configfile.ParserOf(configfile.Choice(InOrder, ExactlyOnce)),
	"queue_mode":     configfile.ParserOf(configfile.Choice(Parallel, Serial)),
	"queue_name":     configfile.ParserOf(configfile.CheckedText(message.CheckName)),
	"replicas":       configfile.ParserOf(parseFromOne(maxReplicas)),
	"rights":         configfile.ParserOf(parseRights),
	"selector":       configfile.ParserOf(parseSelector),
	"sync_mode":      configfile.ParserOf(configfile.Choice(SyncAlways, SyncPeriodic)),
	"target":         configfile.ParserOf(configfile.CheckedText(checkTarget)),
	"user_name":      configfile.ParserOf(configfile.CheckedText(checkUserName)),
	"when_full":      configfile.ParserOf(configfile.Choice(FailWhenFull, WaitWhenFull, DropWhenFull)),
}

const expectedPatterns = "names, or patterns such as orders.>"

var (
	parseRights = configfile.OrNone(configfile.Patterns(expectedPatterns, message.CheckKindPattern))

	shellPath      = regexp.MustCompile(`^(~($|[/\\])|\$[A-Za-z_])`)
	mistakenSwitch = regexp.MustCompile(`^(?i:yes|no|on|off|y|n|0|1)$`)
)

func parseAddress(value any) (string, error) {
	text := configfile.ScalarText(value)
	if _, isString := value.(string); !isString {
		return "", configfile.WrongValue(`host:port or ""`, value)
	}
	return text, checkAddress(text)
}

func parseDirectory(value any) (string, error) {
	if value == "" {
		return "", configfile.WrongValue("a directory", value)
	}
	if text, _ := value.(string); shellPath.MatchString(text) {
		return "", fmt.Errorf("only a shell expands %q; write the path in full", text)
	}
	return configfile.Text(value)
}

func parseDeadMessageQueue(value any) (string, error) {
	switch value {
	case nil:
		return "", configfile.WrongValue(`a queue's name, or "" for none`, value)
	case "":
		return "", nil
	}
	return configfile.CheckedText(message.CheckName)(value)
}

func parseMaxDeliveryNum(value any) (int, error) {
	n, err := configfile.Count(value)
	if err != nil {
		return 0, err
	}
	if n > highestMaxDeliveryNum {
		return 0, fmt.Errorf("%d is out of range; use 1 to %d, or 0 for no limit", n, highestMaxDeliveryNum)
	}
	return n, nil
}

func parseFromOne(most int) func(any) (int, error) {
	return func(value any) (int, error) {
		if n, err := configfile.Count(value); err == nil && n >= 1 && n <= most {
			return n, nil
		}
		return 0, configfile.WrongValue(fmt.Sprintf("a whole number from 1 to %d", most), value)
	}
}

// parseDiscovery takes one URL or a list. Commas belong to the URLs, so where
// the source has no lists, semicolons separate them.
func parseDiscovery(value any) ([]string, error) {
	if text, ok := value.(string); ok && !strings.Contains(text, "&amp;") {
		value = configfile.SplitItems(text, ";")
	} else if ok {
		value = []any{text}
	}
	urls, err := configfile.Texts("a URL such as static:(127.0.0.1:7423)", checkDiscovery)(value)
	// In [static:(a,b)], YAML takes the comma for its own.
	if items, _ := value.([]any); err != nil && len(items) > 1 {
		return nil, errors.Join(err, errors.New("in a list, put each URL in quotes"))
	}
	return urls, err
}

func parsePeerAddress(value any) (string, error) {
	if _, isString := value.(string); !isString {
		return "", configfile.WrongValue(`host:port, masterslave:(host:port,...) or ""`, value)
	}
	_, err := peerAddresses(configfile.ScalarText(value))
	return configfile.ScalarText(value), err
}

func parseAdmin(value any) (schema.Admin, error) {
	if all, err := configfile.Switch(value); err == nil {
		return schema.Admin{All: all}, nil
	}
	if mistakenSwitch.MatchString(configfile.ScalarText(value)) {
		return schema.Admin{}, configfile.WrongValue("true, false or a list of patterns", value)
	}
	patterns, err := parseRights(value)
	return schema.Admin{Of: patterns}, err
}
