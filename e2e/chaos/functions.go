package chaos

import (
	"context"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
)

const (
	brokerName = "pulsar"

	// poisonedTag is that of an image whose pods never turn ready.
	poisonedTag = ":poisoned"

	// rollOutPeriod is how often the StatefulSets get a status.
	rollOutPeriod = 500 * time.Millisecond
)

// broker is delivered with each Function. No pod runs, so nothing dials it.
func broker() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: function.namespace, Name: brokerName, Labels: map[string]string{hubv1.ShareLabel: "true"}},
		Data:       map[string]string{"brokerServiceURL": "pulsar://broker.example.com:6650"},
	}
}

func functionSpec(v history.Version) spokev1.FunctionSpec {
	tag := ":sound"
	if v.Poisoned {
		tag = poisonedTag
	}
	return spokev1.FunctionSpec{
		ClassName:          "com.example.Enrich",
		FunctionCode:       spokev1.FunctionCode{Image: "example.com/r" + spell(v.Serial) + tag, Java: &spokev1.JavaRuntime{Jar: "/pulsar/enrich.jar"}},
		FunctionProcessing: spokev1.FunctionProcessing{Input: &spokev1.FunctionInput{Topics: []string{"persistent://public/default/raw"}}},
		Pulsar:             spokev1.PulsarConnection{PulsarConfig: brokerName},
	}
}

// rollOutFunctions simulates the StatefulSets' controller until ctx ends. The real one would keep a wrong
// cache after a restore of etcd. What fails is tried again in the next round.
func (s *spoke) rollOutFunctions(ctx context.Context) {
	for ; ctx.Err() == nil; sleep(ctx, rollOutPeriod) {
		var sets appsv1.StatefulSetList
		_ = s.Client.List(ctx, &sets, client.InNamespace(function.namespace))
		for _, set := range sets.Items {
			if set.Status.ObservedGeneration == set.Generation {
				continue
			}
			n := *set.Spec.Replicas
			set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n}
			if strings.HasSuffix(set.Spec.Template.Spec.Containers[0].Image, poisonedTag) {
				set.Status.ReadyReplicas = 0
			}
			_ = s.Client.Status().Update(ctx, &set)
		}
	}
}
