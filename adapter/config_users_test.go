package adapter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestUsersLoadFromEveryFormatWithSecretsFromFilesAndVariables(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("\ufeff${from a file} \r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("OPS_PASSWORD", "from a variable")
	t.Setenv("POSTBAG_LINK_SECRET_FILE", file)
	want := Config{Link: LinkConfig{Secret: "${from a file}"}, Users: []UserConfig{
		{Name: "shop", Password: "${from a file}", Send: []string{"orders"}, Receive: []string{"replies.>", "topic://news"}, AdminOf: []string{"replies.>"}},
		{Name: "ops", Password: "from a variable", Admin: true},
	}}
	for format, text := range map[string]string{
		"yaml": `users:
  - {name: shop, password_file: 'FILE', send: [orders], receive: ["replies.>", "topic://news"], admin: ["replies.>"]}
  - {name: ops, password: "${OPS_PASSWORD}", send: [], admin: TRUE}`,
		"json": `{"users": [{"name": "shop", "password_file": "FILE", "send": ["orders"], "receive": ["replies.>", "topic://news"], "admin": ["replies.>"]},
			{"name": "ops", "password": "${OPS_PASSWORD}", "admin": true}]}`,
		"toml": `users = [{name = "shop", password_file = 'FILE', send = ["orders"], receive = ["replies.>", "topic://news"], admin = ["replies.>"]},
			{name = "ops", password = "${OPS_PASSWORD}", admin = true}]`,
		"properties": `users.1.name=shop
			users.1.password_file=FILE
			users.1.send=orders
			users.1.receive=replies.>, topic://news
			users.1.admin=replies.>
			users.2.name=ops
			users.2.password=${OPS_PASSWORD}
			users.2.admin=true`,
	} {
		t.Run(format, func(t *testing.T) {
			assertLoads(t, writeConfigFile(t, format, strings.Replace(text, "FILE", filepath.ToSlash(file), 1)), want)
		})
	}
}

func TestASlipNearAPasswordIsNamedAndDoesNotShowIt(t *testing.T) {
	for text, cause := range map[string]string{
		"users: [{name: a, password:hunter2}]":               "is a space missing",
		"users: [{name: a, password: x,hunter2}]":            "needs quotes",
		"users: [{name: a, password: *hunter2}]":             "in quotes",
		"users: [{name: a, password: !hunter2 }]":            "in quotes",
		"users: [{name: a, password: [hunter2]}]":            "in quotes",
		"users: [{name: a, password: '${A:-hunter2}'}]":      "whole value",
		"users: [{name: a, password: '${NOT_SET_HERE}'}]":    "NOT_SET_HERE is not set",
		"users: [{name: a, password: '$hunter2'}]":           "write ${NAME}",
		"users: [{name: a, password: }]":                     "password: it is empty",
		"users: [{name: a, password_file: hunter2}]":         "password_file: the file cannot be read",
		"link: {secret_file: hunter2}":                       "secret_file: the file cannot be read",
		"users: [{name: a, password: hunter2, PASSWORD: b}]": "given twice",
		"users: [{name: 'a:hunter2'}]":                       "without a colon",
		"users: ['a:hunter2']":                               "expected a user's keys",
		"users: a:hunter2":                                   "list of users",
		"users: [{name: a, password: hunter2, admin: yes}]":  "true, false or a list",
		"users: [{name: a, password: hunter2, send: [a*]}]":  "whole dot-separated parts",
	} {
		_, err := LoadConfig(writeConfigFile(t, "yaml", text))
		assertConfigError(t, err, cause)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s gave the error %v", text, err)
		}
	}
}

func TestStartNamesWhatIsWrongWithTheUsers(t *testing.T) {
	shop := UserConfig{Name: "shop", Password: "hunter2"}
	for cause, c := range map[string]Config{
		"a password is required": {Users: []UserConfig{{Name: "shop"}}},
		"not a whole one":        {Users: []UserConfig{{Name: "shop", Password: "$2a$10$hunter2"}}},
		"item 1":                 {Users: []UserConfig{{Password: "hunter2"}}},
		"listed twice":           {Users: []UserConfig{shop, shop}},
		"only one of them":       {Users: []UserConfig{shop}, AllowAnonymous: true},
		"cannot check":           {Users: []UserConfig{shop}, HA: HAConfig{Mode: External, URL: "127.0.0.1:1"}},
		"names of files":         {TLS: TLSConfig{Cert: "a.pem", Key: "-----BEGIN PRIVATE KEY----- hunter2"}},
		"one_way":                {TLS: TLSConfig{OneWay: []string{"browsers"}}},
	} {
		c.DataDir = t.TempDir()
		_, err := Start(t.Context(), c)
		assertConfigError(t, err, cause)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestPatternsInAnotherListSyntaxAreRefused(t *testing.T) {
	for _, key := range []string{"users.1.send", "users.1.receive", "users.1.admin", "link.peers.1.queues", "network.include", "network.exclude"} {
		for _, list := range []string{"[a, b]", "[a]", "a;b"} {
			_, err := LoadConfig(writeConfigFile(t, "properties", "users.1.name=shop\nlink.peers.1.name=osaka\n"+key+"="+list))
			assertConfigError(t, err, list, "commas")
		}
	}
	assertLoads(t, writeConfigFile(t, "yaml", `users: [{name: shop, send: ["a;b", "[c]"]}]`), Config{Users: []UserConfig{{Name: "shop", Send: []string{"a;b", "[c]"}}}})
}
