package kubernetes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
)

const dir = "../../kubernetes"

// decode refuses what the API server's strict validation does: an unknown kind, an unknown or repeated field, and a value of the wrong type.
func decode(t *testing.T, path string) (objects []runtime.Object) {
	t.Helper()
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(core.AddToScheme, apps.AddToScheme, batch.AddToScheme, policy.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	decoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{Yaml: true, Strict: true})
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		objects = append(objects, object)
	}
	return objects
}

func TestEveryManifestHasOnlyTheAPIsFields(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.yaml")) // the pattern is valid
	if len(paths) == 0 {
		t.Fatal("there are no manifests")
	}
	for _, path := range paths {
		for _, object := range decode(t, path) {
			switch o := object.(type) {
			case *apps.Deployment:
				checkRestricted(t, path, o.Spec.Template.Spec)
			case *apps.StatefulSet:
				checkRestricted(t, path, o.Spec.Template.Spec)
			case *batch.Job:
				checkRestricted(t, path, o.Spec.Template.Spec)
			}
		}
	}
}

// A drain ignores minReadySeconds, and so may a rolling update with Parallel. Both wait for readiness.
func TestARestartedReplicaHasTimeToCatchUpBeforeTheNextStops(t *testing.T) {
	var delay int32
	for _, object := range decode(t, filepath.Join(dir, "replicated.yaml")) {
		if set, isSet := object.(*apps.StatefulSet); isSet {
			delay = set.Spec.Template.Spec.Containers[0].ReadinessProbe.InitialDelaySeconds
		}
	}
	if delay < 30 {
		t.Errorf("a replica can be ready %d s after its start", delay)
	}
}

// checkRestricted wants what the Pod Security Standard "restricted" does.
func checkRestricted(t *testing.T, path string, pod core.PodSpec) {
	own, shared := pod.Containers[0].SecurityContext, pod.SecurityContext
	if !*shared.RunAsNonRoot || shared.SeccompProfile.Type != core.SeccompProfileTypeRuntimeDefault ||
		*own.AllowPrivilegeEscalation || !slices.Contains(own.Capabilities.Drop, "ALL") {
		t.Errorf("%s: the pod is not restricted", path)
	}
}

func TestSelectorsFindThePodsAndABudgetLetsOneGo(t *testing.T) {
	for _, name := range []string{"database.yaml", "replicated.yaml"} {
		var pod core.PodTemplateSpec
		var selectors []*meta.LabelSelector
		var targets, budgets []string
		for _, object := range decode(t, filepath.Join(dir, name)) {
			switch o := object.(type) {
			case *apps.Deployment:
				pod, selectors = o.Spec.Template, append(selectors, o.Spec.Selector)
			case *apps.StatefulSet:
				pod, selectors = o.Spec.Template, append(selectors, o.Spec.Selector)
			case *policy.PodDisruptionBudget:
				selectors, budgets = append(selectors, o.Spec.Selector), append(budgets, o.Spec.MaxUnavailable.String())
			case *core.Service:
				selectors = append(selectors, &meta.LabelSelector{MatchLabels: o.Spec.Selector})
				for _, port := range o.Spec.Ports {
					targets = append(targets, port.TargetPort.String())
				}
			}
		}
		for _, selector := range selectors {
			if len(selector.MatchLabels) == 0 || !labels.SelectorFromSet(selector.MatchLabels).Matches(labels.Set(pod.Labels)) {
				t.Errorf("%s: %v does not select the pods", name, selector.MatchLabels)
			}
		}
		for _, target := range targets {
			if !slices.ContainsFunc(pod.Spec.Containers[0].Ports, func(p core.ContainerPort) bool { return p.Name == target }) {
				t.Errorf("%s: the pods have no port %s", name, target)
			}
		}
		if !slices.Equal(budgets, []string{"1"}) {
			t.Errorf("%s: the budgets let %q pods go at once", name, budgets)
		}
	}
}
