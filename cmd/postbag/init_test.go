package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestS3_TheServiceUsesTheDataDirectoryOfItsConfiguration(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/postbag.service")
	if err != nil {
		t.Fatal(err)
	}
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=.*`).FindString(string(unit)))
	serve, flags, err := newRootCommand().Find(command[1:])
	if err == nil {
		err = serve.ParseFlags(flags)
	}
	if err != nil {
		t.Fatal(err)
	}
	if serve.Flags().Changed("data") || !serve.Flags().Changed("default-data") {
		t.Errorf("%q overrides the file's data, or has no directory without it", command)
	}
}
