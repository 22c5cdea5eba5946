package core

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	// resultPrefix begins the name of a stored result, which goes on with its request's ID and its connection's.
	resultPrefix = "result/"
	// maxResults bounds those of one connection.
	maxResults = 64
)

// results holds the answers that a retry must get again, such as a purge's count. They go
// by connection and request, and last until the client has heard them or is forgotten.
type results map[string]map[uint64][]byte

func resultName(connection string, request uint64) string {
	return fmt.Sprintf("%s%d/%s", resultPrefix, request, connection)
}

func (all results) load(_ *Step, name string, result []byte) error {
	number, connection, _ := strings.Cut(name, "/")
	request, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return UnknownValueError(resultPrefix + name)
	}
	all.set(connection, request, result)
	return nil
}

func (all results) set(connection string, request uint64, result []byte) {
	if all[connection] == nil {
		all[connection] = map[uint64][]byte{}
	}
	all[connection][request] = result
}

func (all results) forgetBelow(s *Step, connection string, floor uint64) {
	kept := all[connection]
	if kept == nil {
		return
	}
	for _, request := range ordered.Keys(kept) {
		if request < floor || len(kept) > maxResults {
			delete(kept, request)
			s.Store(&store.SetValue{Name: resultName(connection, request)})
		}
	}
	if len(kept) == 0 {
		delete(all, connection)
	}
}

// AppliedWith is Applied for a request that has a result. It returns that result.
func (c *Conn) AppliedWith(s *Step, r Request, result []byte) []byte {
	c.keepResult(s, r, result)
	c.Applied(s, r)
	return result
}

// keepResult is also for the progress of a request that takes several steps.
func (c *Conn) keepResult(s *Step, r Request, result []byte) {
	id, request := c.connection.id, r.request.ID
	if request == 0 {
		return
	}
	c.core.results.set(id, request, result)
	s.Store(&store.SetValue{Name: resultName(id, request), Value: result})
	c.core.results.forgetBelow(s, id, min(r.request.Floor, request))
}

// keptResult returns nil if there is none.
func (c *Conn) keptResult(r Request) []byte { return c.core.results[c.connection.id][r.request.ID] }
