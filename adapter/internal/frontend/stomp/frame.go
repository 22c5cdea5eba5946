package stomp

import (
	"slices"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/fault"
)

// version is that of the protocol. It is 0 until the client has connected.
type version int

const (
	v10 version = iota + 1
	v11
	v12
)

var versionNames = []string{v10: "1.0", v11: "1.1", v12: "1.2"}

func (v version) String() string { return versionNames[v] }

// highestOf returns the latest of the versions that a CONNECT accepts, or 0 if it accepts none of these.
func highestOf(connect headers) (highest version) {
	accepted, given := connect["accept-version"]
	if !given {
		return v10
	}
	for name := range strings.SplitSeq(accepted, ",") {
		highest = max(highest, version(slices.Index(versionNames, strings.TrimSpace(name))))
	}
	return highest
}

// headers has the first value of each name, as the specification says.
type headers map[string]string

// frame is one that a client has sent.
type frame struct {
	command string
	headers headers
	body    []byte
	// err is why nothing more can be read. It is io.EOF at the end of the input. The other fields have what was read before.
	err error
}

func (f *frame) isConnect() bool { return f.command == "CONNECT" || f.command == "STOMP" }

// keepOnlyReceipt is for a frame whose answer may be long in coming. The rest of it counts against no limit.
func (f *frame) keepOnlyReceipt() {
	id, wanted := f.headers["receipt"]
	f.headers, f.body = nil, nil
	if wanted {
		f.headers = headers{"receipt": strings.Clone(id)}
	}
}

// require returns a header that must be there.
func (f *frame) require(name string) (string, error) {
	value := f.headers[name]
	if value == "" {
		return "", fault.New(fault.InvalidArgument, "%s needs the header %s", f.command, name)
	}
	return value, nil
}

// number returns a header's whole number, or otherwise if it is absent.
func (h headers) number(name string, otherwise int64) (int64, error) {
	value, given := h[name]
	if !given {
		return otherwise, nil
	}
	number, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil {
		return 0, fault.New(fault.InvalidArgument, "the header %s is %.64q, which is not a whole number", name, value)
	}
	return number, nil
}

// flag returns a header's truth, or otherwise if it is absent.
func (h headers) flag(name string, otherwise bool) (bool, error) {
	value, given := h[name]
	if !given {
		return otherwise, nil
	}
	truth, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
	if err != nil {
		return false, fault.New(fault.InvalidArgument, "the header %s is %.64q, which is neither true nor false", name, value)
	}
	return truth, nil
}
