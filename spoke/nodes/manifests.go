package nodes

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

const (
	nameLabel = "app.kubernetes.io/name"
	manager   = "hubward-spoke"

	// decryptsLabel is on the pods whose agent reads encrypted references.
	decryptsLabel = "hubward.dev/decrypts-references"

	priorityClass = "system-node-critical"

	privilegedSCC = "privileged"

	hostMount    = "/host"
	scratchMount = "/run/hubward"
)

// namespaceLabels admit the agent's pods, which no lesser level would.
var namespaceLabels = map[string]string{"pod-security.kubernetes.io/enforce": "privileged"}

// namespaceAnnotations keep OpenShift's default node selector for projects from confining the agent to some nodes.
var namespaceAnnotations = map[string]string{"openshift.io/node-selector": ""}

// RBAC lets the spoke grant only what it has itself.
// +kubebuilder:rbac:groups=security.openshift.io,resources=securitycontextconstraints,resourceNames=privileged,verbs=use

func agentSubjects() []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: names.Agent, Name: names.Agent}}
}

// clusterRules are narrowed by the chart's ValidatingAdmissionPolicy, which
// lets an agent write only its own node's status.
func clusterRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{spokev1.GroupVersion.Group}, Resources: []string{"nodestates"}, Verbs: []string{"list", "watch"}},
		{APIGroups: []string{spokev1.GroupVersion.Group}, Resources: []string{"nodestates/status"}, Verbs: []string{"update"}},
		{APIGroups: []string{corev1.GroupName}, Resources: []string{"events"}, Verbs: []string{"create"}},
	}
}

func namespaceRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{corev1.GroupName}, Resources: []string{"secrets"}, ResourceNames: []string{names.Agent}, Verbs: []string{"list", "watch"}},
		// OpenShift admits no privileged pod without this. Elsewhere it has no effect.
		{APIGroups: []string{"security.openshift.io"}, Resources: []string{"securitycontextconstraints"}, ResourceNames: []string{privilegedSCC}, Verbs: []string{"use"}},
	}
}

func roleRef(kind string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: names.Agent}
}

// quotaSpec limits nothing in practice. Some clusters, GKE's among them, admit
// a critical pod only to a namespace that has a quota for its class.
func quotaSpec() corev1.ResourceQuotaSpec {
	return corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1M")},
		ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{
			ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{priorityClass},
		}}},
	}
}

// daemonSetSpec names the ServiceAccount's UID, so that pods are replaced when
// it is: their tokens die with it.
func daemonSetSpec(agent settings.NodeAgent, serviceAccount types.UID) appsv1.DaemonSetSpec {
	args := []string{"--node-name=$(NODE_NAME)", "--host-root=" + hostMount, "--scratch-dir=" + scratchMount}
	if agent.ManageContainerdConfig {
		args = append(args, "--manage-containerd-config")
	}
	if agent.AllowProfileCommands {
		args = append(args, "--allow-profile-commands")
	}
	if agent.Debug {
		args = append(args, "--log-level=debug")
	}
	var pullSecrets []corev1.LocalObjectReference
	if len(agent.ImagePullSecrets) > 0 {
		pullSecrets = []corev1.LocalObjectReference{{Name: names.Agent}}
	}
	env := []corev1.EnvVar{{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}}
	for _, extra := range agent.Env {
		env = append(env, *extra.DeepCopy())
	}
	return appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{nameLabel: names.Agent}},
		UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
			Type:          appsv1.RollingUpdateDaemonSetStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("10%"))},
		},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      map[string]string{nameLabel: names.Agent, decryptsLabel: "true"},
				Annotations: map[string]string{"hubward.dev/service-account-uid": string(serviceAccount), "openshift.io/required-scc": privilegedSCC},
			},
			Spec: corev1.PodSpec{
				ServiceAccountName: names.Agent,
				PriorityClassName:  priorityClass,
				ImagePullSecrets:   pullSecrets,
				NodeSelector:       map[string]string{corev1.LabelOSStable: string(corev1.Linux)},
				Affinity:           avoidVirtualNodes(),
				Tolerations:        []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				// It must run before the pod network does, and resolve a mirror's
				// name as the runtime would.
				HostNetwork: true,
				DNSPolicy:   corev1.DNSDefault,
				HostPID:     true,
				// kernel.shm* and its like follow the writer's IPC namespace, even
				// through the node's own /proc.
				HostIPC: true,
				Containers: []corev1.Container{{
					Name:                     "agent",
					Image:                    agent.Image,
					ImagePullPolicy:          agent.ImagePullPolicy,
					Command:                  []string{"/hubward-node"},
					Args:                     args,
					Env:                      env,
					Resources:                *agent.Resources.DeepCopy(),
					SecurityContext:          &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))},
					TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
					VolumeMounts: []corev1.VolumeMount{
						{Name: "host", MountPath: hostMount, MountPropagation: new(corev1.MountPropagationHostToContainer)},
						{Name: "scratch", MountPath: scratchMount},
					},
				}},
				Volumes: []corev1.Volume{
					{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}},
					{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
				},
			},
		},
	}
}
