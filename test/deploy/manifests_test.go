// Package deploy tests the Istio filters and the Helm chart with no cluster: it
// decodes them strictly, and runs what they hold as local processes.
package deploy

import (
	"encoding/json"
	"errors"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// manifest is a Kubernetes object, as JSON.
type manifest struct {
	kind string
	text []byte
}

var separator = regexp.MustCompile(`(?m)^---$`)

func manifests(t *testing.T, documents string) (all []manifest) {
	t.Helper()
	for _, document := range separator.Split(documents, -1) {
		text, err := yaml.YAMLToJSONStrict([]byte(document))
		rig.Must(t, err)
		var meta metav1.TypeMeta
		if rig.Must(t, json.Unmarshal(text, &meta)); string(text) != "null" {
			all = append(all, manifest{meta.APIVersion + " " + meta.Kind, text})
		}
	}
	return all
}

// decode reads JSON as the API server does under strict field validation.
func decode[T any](t *testing.T, text []byte) *T {
	t.Helper()
	object := new(T)
	unknown, err := kubejson.UnmarshalStrict(text, object)
	rig.Must(t, errors.Join(append(unknown, err)...))
	return object
}
