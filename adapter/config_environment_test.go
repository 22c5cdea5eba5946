package adapter

import (
	"strings"
	"testing"
)

func TestS4_AnUnknownVariableStopsStartUp(t *testing.T) {
	for _, test := range []struct{ variable, value, advice string }{
		{"POSTBAG_DATA_DIR", "/srv/postbag", "did you mean POSTBAG_DATA?"},
		{"POSTBAG_HA_MOD", "replicated", "did you mean POSTBAG_HA_MODE?"},
		{"POSTBAG_MODE", "replicated", "did you mean POSTBAG_HA_MODE?"},
		{"POSTBAG_HA_SECRETFILE", "/run/secret", "did you mean POSTBAG_HA_SECRET_FILE?"},
		{"POSTBAG_HA.MODE", "replicated", "did you mean POSTBAG_HA_MODE?"},
		{"POSTBAG_PASWORD", "hunter2", "did you mean POSTBAG_PASSWORD?"},
		{"POSTBAG_SINC", "", "did you mean POSTBAG_SYNC?"},
		{"POSTBAG_DATA ", "/srv/postbag", "did you mean POSTBAG_DATA?"},
		{"POSTBAG_CONFIG", "postbag.yaml", "name the configuration file with --config"},
		{"POSTBAG_USERS_0_NAME", "shop", "users can be declared only in a configuration file"},
		{"POSTBAG_QUEUES_1_TTL", "1h", "queues can be declared only in a configuration file"},
		{"POSTBAG_LINK_PEERS_0_SECRET", "hunter2", "link.peers can be declared only in a configuration file"},
		// Kubernetes would have given a URL.
		{"POSTBAG_HTTP_PORT", "8222", "did you mean POSTBAG_HTTP?"},
		{"POSTBAG_PORT", "4222", "did you mean"},
	} {
		t.Run(test.variable, func(t *testing.T) {
			t.Setenv(test.variable, test.value)
			_, err := LoadConfig("")
			assertConfigError(t, err, test.variable, test.advice)
			if err != nil && test.value != "" && strings.Contains(err.Error(), test.value) {
				t.Errorf("the error repeats the value: %v", err)
			}
		})
	}
}

func TestS4_EveryUnknownVariableIsNamedAtOnce(t *testing.T) {
	t.Setenv("POSTBAG_DATA_DIR", "a")
	t.Setenv("POSTBAG_HA_MOD", "b")
	_, err := LoadConfig("")
	assertConfigError(t, err, "POSTBAG_DATA_DIR", "POSTBAG_HA_MOD\"")
}

func TestS4_ASettingInAnotherLetterCaseIsNeverIgnored(t *testing.T) {
	for _, variable := range []string{"postbag_name", "POSTBAG_Name"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "tokyo")
			// On Windows it is the same variable.
			if config, err := LoadConfig(""); config.Name != "tokyo" {
				assertConfigError(t, err, variable, "did you mean POSTBAG_NAME?")
			}
		})
	}
}

func TestS4_KubernetesVariablesAreNotSettings(t *testing.T) {
	for _, service := range []string{"POSTBAG", "POSTBAG_HEADLESS", "POSTBAG_HTTP", "POSTBAG_HA", "POSTBAG_USERS", "POSTBAG_0"} {
		for suffix, value := range map[string]string{
			"_SERVICE_HOST": "10.0.0.11", "_SERVICE_PORT": "4222", "_SERVICE_PORT_TCP_OPENWIRE": "61616",
			"_PORT": "tcp://10.0.0.11:4222", "_PORT_4222_TCP": "tcp://10.0.0.11:4222", "_PORT_4222_TCP_PROTO": "tcp",
			"_PORT_4222_TCP_PORT": "4222", "_PORT_4222_TCP_ADDR": "10.0.0.11", "_PORT_5353_UDP": "udp://[fd00::1]:5353",
		} {
			t.Setenv(service+suffix, value)
		}
	}
	t.Setenv("POSTBAG_HTTP", "127.0.0.1:8222")
	t.Setenv("postbag_version", "a script's own")
	assertLoads(t, "", Config{HTTP: "127.0.0.1:8222"})
}

func TestS4_AVariableThatIsReferredToIsNotASetting(t *testing.T) {
	t.Setenv("POSTBAG_SHOP_PASSWORD", "of the shop")
	t.Setenv("POSTBAG_SHARED", "of the links")
	t.Setenv("POSTBAG_LINK_SECRET", "${POSTBAG_SHARED}")
	want := Config{Users: []UserConfig{{Name: "shop", Password: "of the shop"}}, Link: LinkConfig{Secret: "of the links"}}
	for format, text := range map[string]string{
		"yaml":       `users: [{name: shop, password: "${POSTBAG_SHOP_PASSWORD}"}]`,
		"json":       `{"users": [{"name": "shop", "password": "${POSTBAG_SHOP_PASSWORD}"}]}`,
		"toml":       "[[users]]\nname = 'shop'\npassword = '${POSTBAG_SHOP_PASSWORD}'",
		"properties": "users.0.name=shop\nusers.0.password=${POSTBAG_SHOP_PASSWORD}",
	} {
		assertLoads(t, writeConfigFile(t, format, text), want)
	}
	_, err := LoadConfig(writeConfigFile(t, "yaml", `# password: "${POSTBAG_SHOP_PASSWORD}"`))
	assertConfigError(t, err, "POSTBAG_SHOP_PASSWORD")
}

func TestS4_AnUnknownKeyGetsTheNearestName(t *testing.T) {
	for _, test := range []struct{ format, text, nearest string }{
		{"yaml", "data_dir: /srv", "data"},
		{"yaml", "maxDeliveryNum: 3", "max_delivery_num"},
		{"yaml", "ha_mode: replicated", "ha.mode"},
		{"yaml", "user: []", "users"},
		{"yaml", "ha: {mod: replicated}", "mode"},
		{"yaml", "queues: [{name: a, max_mesages: 1}]", "max_messages"},
		{"properties", "RMMaxDeliveryNumber=3", "RMMaxDeliveryNum"},
		{"properties", "link.secrte=s", "secret"},
	} {
		_, err := LoadConfig(writeConfigFile(t, test.format, test.text))
		assertConfigError(t, err, "did you mean "+test.nearest+"?")
	}
}

// Taken as they are, these would put the messages on the wrong disk, or name a DMQ that does not exist.
func TestS4_WhatOnlyAShellWouldExpandIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"data: ${STATE_DIRECTORY}/postbag":      "data: write the value in place of ${STATE_DIRECTORY}",
		"data: $HOME/postbag":                   "write the path in full",
		"data: ~/postbag":                       "write the path in full",
		"dead_message_queue: ${DMQ}":            "dead_message_queue: write the value in place of ${DMQ}",
		"openwire: 127.0.0.1:${port}":           "openwire: write the value in place of ${port}",
		"network: {exclude: [a, '${PRIVATE}']}": "exclude: write the value in place of ${PRIVATE}",
	} {
		_, err := LoadConfig(writeConfigFile(t, "yaml", text))
		assertConfigError(t, err, want)
	}
}
