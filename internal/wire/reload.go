package wire

import "github.com/postbag/postbag/internal/fault"

// ReloadEndpoint returns the endpoint, under ToStatus, at which the node of a status endpoint is asked to reload.
func ReloadEndpoint(status string) string { return "reload-" + status }

// Reloaded is a node's answer there, as JSON. It is zero if the node has reloaded.
type Reloaded struct {
	Kind    fault.Kind `json:"kind,omitempty"`
	Refusal string     `json:"refusal,omitempty"`
}
