// Package kubernetes tests the manifests of deploy/kubernetes against the API's types.
// The integration tests run their commands.
package kubernetes
