package seller

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/spoke/lent"
)

// buyerName is the name of each object that the provider keeps in a lent namespace.
const buyerName = "hubward-buyer"

// defaultRequests are those of a container that names none.
var defaultRequests = market.Amounts{market.CPU: 100, market.Memory: 128 << 20, market.Storage: 64 << 20}

// objectCounts keep a buyer from filling the provider's etcd or its range of
// Service addresses, and from what would cost money or open a port on the nodes.
var objectCounts = market.Amounts{
	"persistentvolumeclaims": 0, "services.loadbalancers": 0, "services.nodeports": 0,
	"services": 50, "secrets": 200, "configmaps": 200, "count/pods": 1000,
	"count/deployments.apps": 100, "count/statefulsets.apps": 100, "count/replicasets.apps": 1000,
	"count/jobs.batch": 500, "count/cronjobs.batch": 100, "count/horizontalpodautoscalers.autoscaling": 100,
}

// Parts lists the kinds of those objects.
func Parts() []client.Object {
	p := newParts("")
	return []client.Object{p.quota, p.limits, p.network, p.account, p.binding}
}

// PartCache selects them. RBAC allows no wider watch.
func PartCache() cache.Config {
	return cache.Config{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, buyerName)}
}

// part is an object, and a function that sets the fields that are ours.
type part struct {
	obj    client.Object
	mutate func()
}

// parts are the objects of one namespace.
type parts struct {
	quota   *corev1.ResourceQuota
	limits  *corev1.LimitRange
	network *networkingv1.NetworkPolicy
	account *corev1.ServiceAccount
	binding *rbacv1.RoleBinding
}

func newParts(namespace string) parts {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: buyerName}
	return parts{
		quota: &corev1.ResourceQuota{ObjectMeta: meta}, limits: &corev1.LimitRange{ObjectMeta: meta}, network: &networkingv1.NetworkPolicy{ObjectMeta: meta},
		account: &corev1.ServiceAccount{ObjectMeta: meta}, binding: &rbacv1.RoleBinding{ObjectMeta: meta},
	}
}

func (p parts) confinement(a *spokev1.Allocation, discovery settings.Discovery) []part {
	bought := market.AmountsOf(a.Status.Resources)
	return []part{
		{p.quota, func() { p.quota.Spec = quotaSpec(bought) }},
		{p.limits, func() { p.limits.Spec = limitsSpec(bought) }},
		{p.network, func() { p.network.Spec = networkSpec(discovery.Egress) }},
	}
}

func (p parts) access() []part {
	return []part{
		{p.account, func() { p.account.AutomountServiceAccountToken = new(false) }},
		{p.binding, func() {
			p.binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: lent.BuyerRole}
			p.binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: p.account.Namespace, Name: buyerName}}
		}},
	}
}

// quotaSpec allows what was bought. The chart's admission policy refuses any other resource.
func quotaSpec(bought market.Amounts) corev1.ResourceQuotaSpec {
	hard := market.List(objectCounts)
	for name, amount := range bought {
		key := corev1.DefaultResourceRequestsPrefix + name
		if name == market.Pods {
			key = name
		}
		hard[corev1.ResourceName(key)] = market.Quantity(name, amount)
	}
	hard["count/pods"] = market.Quantity(market.Pods, objectCounts["count/pods"]+bought[market.Pods])
	return corev1.ResourceQuotaSpec{Hard: hard}
}

// limitsSpec lets no container use more than was bought. A lower default limit
// would make every pod invalid that only sets a request above it.
func limitsSpec(bought market.Amounts) corev1.LimitRangeSpec {
	most, requests := market.Amounts{}, market.Amounts{}
	for name, usual := range defaultRequests {
		if bought[name] > 0 {
			most[name], requests[name] = bought[name], min(usual, bought[name])
		}
	}
	return corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
		Type: corev1.LimitTypeContainer, Max: market.List(most), Default: market.List(most), DefaultRequest: market.List(requests),
	}}}
}

// networkSpec lets the pods reach each other, DNS, and what the chart allows.
func networkSpec(allowed []networkingv1.NetworkPolicyEgressRule) networkingv1.NetworkPolicySpec {
	neighbours := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}}
	dns := intstr.FromInt32(53)
	egress := []networkingv1.NetworkPolicyEgressRule{
		{To: neighbours},
		{Ports: []networkingv1.NetworkPolicyPort{{Protocol: new(corev1.ProtocolUDP), Port: &dns}, {Protocol: new(corev1.ProtocolTCP), Port: &dns}}},
	}
	for _, rule := range allowed {
		rule := *rule.DeepCopy()
		for i := range rule.Ports {
			// The API server's default, without which the two would never be equal.
			if rule.Ports[i].Protocol == nil {
				rule.Ports[i].Protocol = new(corev1.ProtocolTCP)
			}
		}
		egress = append(egress, rule)
	}
	return networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: neighbours}},
		Egress:      egress,
	}
}
