//go:build install && linux

package integration

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.yaml.in/yaml/v3"
)

// manifest has the fields that decide how a pod runs, of every kind of object. deploy/tools checks the rest.
type manifest struct {
	Kind       string
	Metadata   struct{ Name string }
	Data       map[string]string
	StringData map[string]string `yaml:"stringData"`
	Spec       struct {
		Ports []struct {
			TargetPort string `yaml:"targetPort"`
		}
		PublishNotReadyAddresses bool `yaml:"publishNotReadyAddresses"`

		Replicas            int
		ServiceName         string `yaml:"serviceName"`
		PodManagementPolicy string `yaml:"podManagementPolicy"`
		Strategy            struct {
			RollingUpdate struct {
				MaxSurge       int `yaml:"maxSurge"`
				MaxUnavailable int `yaml:"maxUnavailable"`
			} `yaml:"rollingUpdate"`
		}
		Template             struct{ Spec podSpec }
		VolumeClaimTemplates []manifest `yaml:"volumeClaimTemplates"`
	}
}

type podSpec struct {
	Containers []containerSpec
	Volumes    []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct {
			SecretName string `yaml:"secretName"`
		}
	}
}

type containerSpec struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name          string
		ContainerPort int `yaml:"containerPort"`
	}
	VolumeMounts []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	StartupProbe   probeSpec `yaml:"startupProbe"`
	LivenessProbe  probeSpec `yaml:"livenessProbe"`
	ReadinessProbe probeSpec `yaml:"readinessProbe"`
}

type probeSpec struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type manifests []manifest

func readManifests(t *testing.T, names ...string) (all manifests) {
	for _, name := range names {
		file := must(os.Open(filepath.Join("../deploy/kubernetes", name)))(t)
		defer file.Close()
		for documents := yaml.NewDecoder(file); ; {
			var m manifest
			err := documents.Decode(&m)
			if errors.Is(err, io.EOF) {
				break
			}
			ok(t, err)
			all = append(all, m)
		}
	}
	return all
}

func (all manifests) find(t *testing.T, kind, name string) manifest {
	t.Helper()
	i := slices.IndexFunc(all, func(m manifest) bool { return m.Kind == kind && m.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s %q", kind, name)
	}
	return all[i]
}
