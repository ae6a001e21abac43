package life_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

const healthChecksFile = "examples/argocd/argocd-cm.yaml"

// healthChecks are the data of argocd-cm.
type healthChecks map[string]string

type health struct{ Status, Message string }

// scriptFor looks a kind up as Argo CD does, by the key
// resource.customizations.health.<group>_<kind>.
func (h healthChecks) scriptFor(kind schema.GroupKind) string {
	return h["resource.customizations.health."+kind.Group+"_"+kind.Kind]
}

// assess runs a check as Argo CD does without useOpenLibs: for a second at most, with
// the object in obj, and with neither the string nor the math library. Argo CD also
// opens a part of os, which is left out here.
func (h healthChecks) assess(manifest string) (health, error) {
	var obj unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(manifest), &obj); err != nil {
		return health{}, err
	}
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	for _, open := range []lua.LGFunction{lua.OpenPackage, lua.OpenBase, lua.OpenTable} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	state.SetContext(ctx)
	state.SetGlobal("obj", toLua(state, obj.Object))
	if err := state.DoString(h.scriptFor(obj.GroupVersionKind().GroupKind())); err != nil {
		return health{}, err
	}
	result, ok := state.Get(-1).(*lua.LTable)
	if !ok {
		return health{}, fmt.Errorf("no check returned a table for a %s", obj.GetKind())
	}
	return health{lua.LVAsString(result.RawGetString("status")), lua.LVAsString(result.RawGetString("message"))}, nil
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	default:
		return lua.LNil
	}
	return table
}

func TestHealthOfEachState(t *testing.T) {
	file, err := os.ReadFile("../../" + healthChecksFile)
	if err != nil {
		t.Fatal(err)
	}
	var configMap corev1.ConfigMap
	if err := yaml.UnmarshalStrict(file, &configMap); err != nil {
		t.Fatal(err)
	}
	// status takes what Ready says, and the abnormal condition that is true, if any.
	status := func(observed int, ready, reason string, abnormal ...string) string {
		conditions := []string{fmt.Sprintf("{type: Ready, status: %q, reason: %s, message: why}", ready, reason)}
		for _, name := range abnormal {
			conditions = append(conditions, fmt.Sprintf("{type: %s, status: 'True'}", name))
		}
		return fmt.Sprintf("status: {observedGeneration: %d, conditions: [%s]}", observed, strings.Join(conditions, ", "))
	}
	unseen := health{"Progressing", "waiting for Hubward to see this generation"}
	for _, c := range []struct {
		kind, rest string
		want       health
	}{
		{"TuningPolicy", "spec: {}", unseen},
		{"TuningPolicy", "status: {observedGeneration: -1}", unseen},
		{"TuningPolicy", status(1, "True", "ClustersReady"), unseen},
		{"TuningPolicy", status(1, "False", "ClustersFailed", "Stalled"), unseen},
		{"TuningPolicy", status(2, "True", "ClustersReady"), health{"Healthy", "why"}},
		{"TuningPolicy", status(2, "False", "Soaking", "Reconciling"), health{"Progressing", "why"}},
		{"TuningPolicy", status(2, "False", "ClustersUnreachable", "Reconciling"), health{"Progressing", "why"}},
		{"TuningPolicy", status(2, "False", "AwaitingApproval", "Reconciling"), health{"Suspended", "why"}},
		{"TuningPolicy", status(2, "False", "Suspended", "Stalled"), health{"Suspended", "why"}},
		{"TuningPolicy", status(2, "False", "RolledBack", "Stalled"), health{"Degraded", "why"}},
		{"TuningPolicy", status(2, "False", "WithdrawalHeld", "Stalled"), health{"Degraded", "why"}},
		{"Spoke", status(2, "False", "NotEnrolled"), health{"Progressing", "why"}},
		{"Spoke", status(2, "False", "Disconnected"), health{"Degraded", "why"}},
		{"Spoke", status(2, "False", "GatewayLost"), health{"Degraded", "why"}},
		{"Spoke", status(2, "False", "Revoked"), health{"Suspended", "why"}},
		{"JoinToken", "spec: {maxUses: 3, expiresAt: then}", health{"Healthy", "0 of 3 uses spent; valid until then"}},
	} {
		got, err := healthChecks(configMap.Data).assess(fmt.Sprintf("{apiVersion: hub.hubward.dev/v1alpha1, kind: %s, metadata: {generation: 2}, %s}", c.kind, c.rest))
		if err != nil || got != c.want {
			t.Errorf("a %s with %s is %v (%v), want %v", c.kind, c.rest, got, err, c.want)
		}
	}
}
